//! A reservation's own queue, from the first warning to the release.

use super::*;

scenarios!(
    a_holders_job_is_shown_the_way_to_a_queue_that_goes_with_the_release,
    a_series_holds_its_queue_between_windows_and_starts_early_jobs_on_time,
    the_quota_follows_the_members_and_the_queues_follow_the_namespaces,
);

fn a_holders_job_is_shown_the_way_to_a_queue_that_goes_with_the_release(site: Queued) {
    site.ok("taint lab --nodes g1 -n lab").says("`kubectl reserve taint lab --queue`");
    site.reserve("doctor").says("lab has no queue");
    site.send("guests/first", "shared", 1);
    assert_eq!(site.node_of("guests/first"), "g2");
    site.send("guests/second", "shared", 1);
    eventually("Kueue to look at it", || site.workload_of("guests/second")["status"].is_object());
    site.send("lab/train", "shared", 1);

    let label = format!("{QUEUE_LABEL}=lab");
    site.announces("train", "OtherQueue", &label);
    site.ok("status").says("Job lab/train (in shared)").says("lab --queue").never_says("guests/");
    site.ok(&format!("taint lab {}", site.queue_flag())).never_says("has no queue");
    site.reaches("lab", "QueueReady", "QueueReady");
    site.ok("status").says(&format!("To run there, a job needs the label {label}."));
    let verdict = site.verdict("job/train -n lab");
    assert!(
        verdict.contains("waits in Kueue's queue shared") && verdict.contains(&label),
        "{verdict}"
    );
    assert_eq!(site.events("train", "OtherQueue").len(), 1);

    site.kubectl(&format!("label job train -n lab --overwrite {label}")).expect(0);
    assert_eq!(site.node_of("lab/train"), "g1");
    site.reserve("doctor").never_says("queue");
    site.send("lab/next", "lab", 1);
    site.held_back("lab/next");
    let verdict = site.verdict("job/next -n lab");
    assert!(verdict.contains("Kueue says:") && verdict.contains("insufficient"), "{verdict}");

    site.ok("release lab").says("never start").says("Job lab/next").says("end: Job lab/train");
    eventually("the LocalQueue to go", || site.try_get("localqueue", "lab/lab").is_none());
    assert!(site.our_objects().contains(&"/nodereserve-lab".to_string()));
    assert_eq!(site.node_of("lab/train"), "g1");
    site.finish("lab/train");
    eventually("our objects to go", || site.our_objects().is_empty());
    assert_eq!(site.get("job", "lab/next")["spec"]["suspend"], true);
    assert_eq!(site.list("localqueues", "").len(), 2);
}

fn a_series_holds_its_queue_between_windows_and_starts_early_jobs_on_time(site: Queued) {
    let window = |start| json!({"start": in_seconds(start), "end": in_seconds(start + 8)});
    let (first, second) = (window(10), window(26));
    let yearly = in_seconds(-5 * 86_400).strftime("0 0 %-d %-m *").to_string();
    let repeat =
        json!({"schedule": yearly, "duration": "1h", "timeZone": "UTC", "also": [first, second]});
    let topology = (site.quotas == Quotas::ByTopology).then_some("hosts");
    site.create(json!({
        "apiVersion": "nodereserve.dev/v1", "kind": "NodeReservation", "metadata": {"name": "lab"},
        "spec": {
            "mode": "Dedicated", "nodes": {"names": ["g1"]}, "admit": [{"namespaces": ["lab"]}],
            "repeat": repeat, "queue": {"topology": topology},
        },
    }));
    site.reaches("lab", "QueueReady", "QueueReady");
    let starts_on_time = |job: &str, window: &Value| {
        site.send(job, "lab", 1);
        site.held_back(job);
        let verdict = site.verdict(&format!("job/{} -n lab", &job["lab/".len()..]));
        assert!(verdict.contains("until that reservation's window starts"), "{verdict}");
        let pod = site.pods_of(job, 1).remove(0);
        let scheduled = time(&condition(&pod, "PodScheduled").unwrap()["lastTransitionTime"]);
        let late = scheduled.duration_since(time(&window["start"])).as_secs();
        assert!((0..=5).contains(&late), "{job} started {late} s after its window");
        assert_eq!(pod["spec"]["nodeName"], "g1");
    };

    starts_on_time("lab/monday", &first);
    sleep_until(time(&first["end"]));
    eventually("the queue to be held", || {
        site.get("clusterqueue", "nodereserve-lab")["spec"]["stopPolicy"] == "Hold"
    });
    site.reserve("status").says("nowhere until its next window: Job lab/monday");
    site.finish("lab/monday");
    starts_on_time("lab/tuesday", &second);
}

fn the_quota_follows_the_members_and_the_queues_follow_the_namespaces(site: Queued) {
    let quota = |resource: &str| {
        let queue = site.get("clusterqueue", "nodereserve-lab");
        let quotas = &queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"];
        text(&named(quotas, resource)["nominalQuota"]).to_string()
    };
    site.create(object("LocalQueue", "lab-b/lab", json!({"clusterQueue": "shared"})));
    site.namespace("storage");
    site.ok(&format!(
        "taint lab -l pool=gpu --count 1 --replace-failed -n lab* --helpers storage {}",
        site.queue_flag()
    ));
    site.announces("lab", "QueueNotReady", "LocalQueue lab-b/lab, which is left alone");
    site.ok("status").says("The queue of lab is not ready");
    assert_eq!(site.get("localqueue", "lab-b/lab")["spec"]["clusterQueue"], "shared");
    site.delete("localqueue", "lab-b/lab");
    site.namespace("lab-c");
    eventually("a LocalQueue in each namespace", || {
        site.our_objects()[2..] == ["lab-b/lab", "lab-c/lab", "lab/lab"]
    });
    site.reaches("lab", "QueueReady", "QueueReady");
    assert_eq!([quota("nvidia.com/gpu"), quota("pods")], ["4", "250"]);

    site.add_node(gpu_node("g3").gpus(8));
    site.delete("node", "g2");
    let ready =
        json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": in_seconds(-600)});
    site.patch_status("node", "g1", json!({"conditions": [ready]}));
    eventually("the quota of the new member", || quota("nvidia.com/gpu") == "8");
    site.send("lab-c/wide", "lab", 2);
    assert!(site.pods_of("lab-c/wide", 2).iter().all(|pod| pod["spec"]["nodeName"] == "g3"));

    let version = || site.get("clusterqueue", "nodereserve-lab")["metadata"]["generation"].take();
    let settled = version();
    site.ok("taint lab -n lab-c");
    eventually("the other LocalQueues to go", || site.our_objects()[2..] == ["lab-c/lab"]);
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(version(), settled.as_i64().unwrap() + 1);
}
