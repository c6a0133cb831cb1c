//! `drain --requeue-jobs`, now and stored.

use super::*;
use reserve_tests::{Action, Proxy};

scenarios!(
    a_stored_drain_tells_every_pod_of_a_job_and_requeues_it_whole,
    a_drain_that_is_killed_between_its_patches_leaves_no_workload_inactive,
);

impl Queued {
    /// Waits until the Job stands in line again, with no pod and no mark of ours.
    #[track_caller]
    fn back_in_line(&self, path: &str) {
        eventually(&format!("{path} to be active again"), || {
            let workload = self.workload_of(path);
            let is_marked =
                workload["metadata"]["labels"]["nodereserve.dev/requeued-by"].is_string();
            workload["spec"]["active"] == true && !is_marked
        });
        self.assert_has_not_failed(path);
    }

    fn is_gone(&self, pod: &Value) -> bool {
        self.try_get("pod", &path_of(pod)).is_none()
    }

    /// Runs a drain that never gets to make its second patch, and kills it.
    fn drain_and_kill(&self, job: &str) {
        let proxy = Proxy::start(self, |seen| {
            if seen.body["spec"]["active"] == true { Action::Stall } else { Action::Pass }
        });
        let mut drain =
            proxy.reserve_command("drain move --force --requeue-jobs --yes").spawn().unwrap();
        eventually("the second patch", || {
            proxy.requests().iter().any(|seen| seen.body["spec"]["active"] == true)
        });
        drain.kill().unwrap();
        drain.wait().unwrap();
        assert_eq!(self.workload_of(job)["spec"]["active"], false);
    }
}

fn a_stored_drain_tells_every_pod_of_a_job_and_requeues_it_whole(site: Queued) {
    site.send("guests/wide", "shared", 2);
    let mut pods = site.pods_of("guests/wide", 2);
    pods.sort_by_key(|pod| text(&pod["spec"]["nodeName"]).to_string());
    let elsewhere = path_of(&pods[1]);
    let protect = |value: Value| {
        let annotations = json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": value});
        site.merge_patch("pod", &elsewhere, json!({"metadata": {"annotations": annotations}}));
    };
    site.ok("cordon move --nodes g1");

    protect("false".into());
    let kept = site.reserve("drain move --force --requeue-jobs --yes").expect(3);
    kept.says(&elsewhere).says("needs --include-protected");
    protect(Value::Null);
    site.reserve("drain move --requeue-jobs --yes").expect(3).says("needs --force");
    site.ok("drain move --force --requeue-jobs --dry-run=server")
        .says("Job guests/wide: 2 pods on 2 nodes")
        .never_says("FailsJob");
    assert_eq!(site.workload_of("guests/wide")["spec"]["active"], true);

    site.ok("drain move --at now --notice 4s --force --requeue-jobs --yes").says("--requeue-jobs");
    let told_at = site.told_at("move", &elsewhere);
    site.announces(text(&pods[1]["metadata"]["name"]), "MustLeave", "will go back in its queue");
    assert!(site.verdict(&elsewhere).contains("The stored drain of move will evict it at"));
    eventually("both pods to go", || pods.iter().all(|pod| site.is_gone(pod)));
    assert!(Timestamp::now() >= told_at + SignedDuration::from_secs(4));
    site.announces("wide", "Requeued", "reservation move");
    site.back_in_line("guests/wide");
    site.reaches("move", "Vacated", "Vacated");

    site.ok("release move");
    site.pods_of("guests/wide", 2);
    site.assert_has_not_failed("guests/wide");
}

fn a_drain_that_is_killed_between_its_patches_leaves_no_workload_inactive(mut site: Queued) {
    site.send("guests/paused", "nowhere", 1);
    let paused = path_of(&site.workload_of("guests/paused"));
    site.merge_patch("workload", &paused, json!({"spec": {"active": false}}));
    site.send("guests/train", "shared", 1);
    site.site.webhook.kill();
    let close_its_node =
        |site: &Queued| site.ok(&format!("cordon move --nodes {}", site.node_of("guests/train")));

    close_its_node(&site);
    site.ok("drain move --force --requeue-jobs --yes").says("its job is requeued");
    assert_eq!(site.workload_of("guests/train")["spec"]["active"], true);
    site.ok("release move");

    close_its_node(&site);
    site.drain_and_kill("guests/train");
    site.ok("release move");
    site.reserve("drain move --yes").says("after an earlier drain: Job guests/train");
    site.back_in_line("guests/train");

    close_its_node(&site);
    site.drain_and_kill("guests/train");
    site.ok("release move");
    site.site.webhook.restart();
    site.back_in_line("guests/train");
    site.pods_of("guests/train", 1);
    assert_eq!(site.get("workload", &paused)["spec"]["active"], false);
}

#[test]
fn a_job_under_a_budget_is_evicted_as_on_any_cluster() {
    let site = Queued::with_stand_in(Quotas::Flat);
    site.send("guests/train", "shared", 1);
    site.ok(&format!("cordon move --nodes {}", site.node_of("guests/train")));
    site.create(reserve_tests::objects::budget("guests", "keep", "workload=train", 0));
    let waiting = site.reserve("drain move --force --requeue-jobs --yes --timeout 2s").expect(3);
    waiting.says("budget").never_says("requeue");
    assert_eq!(site.workload_of("guests/train")["spec"]["active"], true);
}
