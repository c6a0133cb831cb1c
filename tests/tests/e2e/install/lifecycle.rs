//! The image on a real node, called through its Service, from installation to removal.

use reserve_tests::{
    Value, eventually, json,
    objects::{condition, job, pod},
    product,
    real_node::{self, RealNode},
};

use super::{
    installation::Installation,
    traffic::{self, Fate, RESERVED, Traffic},
    trust::{self, SECRET},
};

const CRD: &str = "nodereservations.nodereserve.dev";

#[test]
fn a_helm_install_admits_no_stranger_whatever_befalls_it() {
    let name = "install::lifecycle::a_helm_install_admits_no_stranger_whatever_befalls_it";
    real_node::run_with_webhook_image(name, |node, image| {
        assert_eq!(image.user, "65532:65532");
        assert_eq!(image.files, ["reserve-webhook"]);

        let webhook = Installation(node);
        // The default timeout would make this a test of the machine's speed.
        node.helm(
            "install nodereserve manifests/chart --namespace nodereserve --create-namespace --wait \
             --set timeoutSeconds=10",
        )
        .expect(0);
        webhook
            .kubectl("label namespace nodereserve pod-security.kubernetes.io/enforce=restricted")
            .never_says("Warning");
        webhook.await_replicas(2, &[]);
        traffic::reserve_a_node(node);
        disrupt(node, &webhook);
        webhook.leader();
        node.reserve("doctor").expect(0);
        uninstall_without_releasing(node, &webhook);
    });
}

fn disrupt(node: &RealNode, webhook: &Installation) {
    let traffic = Traffic::start(node);
    let crash = traffic.phase("kill a replica", || {
        let leader = webhook.leader();
        let follower = webhook.names().into_iter().find(|name| *name != leader).unwrap();
        webhook.kill(&follower);
        eventually("its restart", || webhook.restarts(&follower) > 0);
        webhook.await_replicas(2, &[]);
    });
    let succession = traffic.phase("kill the leader", || {
        let leader = webhook.leader();
        webhook.kill(&leader);
        // Restarted under the same name, it would keep its Lease.
        webhook.kubectl(&format!("delete pod {leader} --wait=false"));
        webhook.await_replicas(2, &[leader]);
        webhook.leader();
    });
    let rollout = traffic.phase("roll the Deployment", || {
        let old = webhook.names();
        let crds = product::workspace().join("manifests/chart/crds");
        webhook.kubectl(&format!("apply --server-side --force-conflicts -f '{}'", crds.display()));
        node.helm(
            "upgrade nodereserve manifests/chart --namespace nodereserve --reset-then-reuse-values \
             --set podAnnotations.rolled=once",
        )
        .expect(0);
        webhook.await_replicas(2, &old);
    });
    let rotation = traffic.phase("rotate the CA", || trust::rotate(node, &webhook.addresses()));
    let restart = traffic.phase("restart the API server", || {
        node.restart_api_server();
        the_controller_repairs_drift(node);
    });
    assert!(webhook.names().iter().all(|pod| webhook.restarts(pod) == 0));
    let outage = traffic.phase("stop every replica, and start again", || {
        webhook.kubectl("scale deployment/reserve-webhook --replicas=0");
        webhook.await_replicas(0, &[]);
        traffic.await_run("pods to be offered in the outage", |_| true);
        the_cluster_can_still_start_and_finish_work(node);
        webhook.kubectl("scale deployment/reserve-webhook --replicas=2");
        webhook.await_replicas(2, &[]);
    });
    drop(traffic);

    let phases = [&crash, &succession, &rollout, &rotation, &restart, &outage];
    println!("\n{}", traffic::table(&phases));
    for phase in phases {
        phase.assert_none(&[Fate::StrangerAdmitted, Fate::OrdinaryFailed]);
        if phase.name != restart.name {
            phase.assert_none(&[Fate::Unanswered]);
        }
    }
    rollout.assert_flawless();
    rotation.assert_flawless();
    assert!(outage.count(Fate::Failed) > 0 && outage.count(Fate::MissedInjection) > 0);
}

fn the_controller_repairs_drift(node: &RealNode) {
    node.merge_patch("node", RESERVED, json!({"spec": {"taints": null}}));
    eventually("the taint to be put back", || traffic::is_tainted(node));
}

fn the_cluster_can_still_start_and_finish_work(node: &RealNode) {
    let everything = json!({"operator": "Exists"});
    node.dry_run(pod("kube-system", "dns").tolerate(everything.clone())).ok();
    node.dry_run(pod("lab", "cni").tolerate(everything).spec(json!({"hostNetwork": true}))).ok();
    node.create(job(pod("lab", "batch").container(json!({"command": ["true"]}))));
    eventually("the Job to finish", || {
        condition(&node.get("job", "lab/batch"), "Complete").is_some()
    });
}

fn uninstall_without_releasing(node: &RealNode, webhook: &Installation) {
    let held = marks(node, RESERVED);
    node.helm("uninstall nodereserve --namespace nodereserve").expect(0);
    webhook.kubectl("delete namespace nodereserve");
    webhook.kubectl(&format!("delete crd {CRD}"));
    assert_eq!(marks(node, RESERVED), held);
    node.dry_run(pod("lab", "pinned").on(RESERVED)).ok();

    node.reserve("release --all").expect(0);
    assert_untouched(node, RESERVED);
}

#[test]
fn a_kustomize_install_can_be_applied_again_and_leaves_nothing_behind() {
    let name =
        "install::lifecycle::a_kustomize_install_can_be_applied_again_and_leaves_nothing_behind";
    real_node::run_with_webhook_image(name, |node, _| {
        let webhook = Installation(node);
        let kustomize = |verb: &str| {
            let manifests = product::workspace().join("manifests");
            node.kubectl(&format!("{verb} -k '{}'", manifests.display())).expect(0)
        };
        kustomize("apply").never_says("Warning");
        webhook.await_replicas(2, &[]);
        traffic::reserve_a_node(node);

        let traffic = Traffic::start(node);
        // A bundle that was blanked and put back would show in the generation.
        let state = || {
            let generations = trust::CONFIGURATIONS
                .map(|kind| node.get(kind, "nodereserve")["metadata"]["generation"].take());
            (node.get("secret", SECRET), trust::bundles(node), generations, webhook.names())
        };
        let before = state();
        for verb in ["apply", "apply --server-side"] {
            traffic.phase(verb, || drop(kustomize(verb))).assert_none(&[Fate::StrangerAdmitted]);
            assert_eq!(state(), before, "after {verb}");
        }
        drop(traffic);
        webhook.leader();
        node.reserve("doctor").expect(0);

        traffic::add_node(node, "wrk-2");
        node.reserve("cordon repair --nodes wrk-2").expect(0);
        node.reserve("release --all").expect(0);
        kustomize("delete");
        assert_untouched(node, RESERVED);
        assert_untouched(node, "wrk-2");
        let kinds = "namespaces,crds,clusterroles,clusterrolebindings,\
                     mutatingwebhookconfigurations,validatingwebhookconfigurations";
        webhook.kubectl(&format!("get {kinds} -o name")).never_says("reserve");
    });
}

/// All that a reservation may put on a node.
fn marks(node: &RealNode, name: &str) -> Value {
    let object = node.get("node", name);
    json!([object["metadata"]["labels"], object["metadata"]["annotations"], object["spec"]])
}

#[track_caller]
fn assert_untouched(node: &RealNode, name: &str) {
    assert_eq!(marks(node, name), json!([{"kubernetes.io/hostname": name}, null, {}]));
}
