//! Other tools' passing marks are not ours, and their nodes are not free.

use super::*;

#[test]
fn only_a_lasting_taint_is_adopted() {
    let cases = [
        (node("n").cordoned().taint("kubevirt.io/drain:NoSchedule"), false),
        (node("n").taint("medik8s.io/drain:NoSchedule"), false),
        (node("n").taint("aws-node-termination-handler/spot-itn=x:NoSchedule"), false),
        (node("n").taint("amd-gpu-driver-upgrade=true:NoSchedule"), false),
        (node("n").taint("acme.example.org/wrench:NoSchedule"), false),
        (node("n").taint("hold=1767225600:NoSchedule"), false),
        (node("n").cordoned().taint("wrench:NoSchedule"), false),
        (node("n").taint("big=yes:NoSchedule"), true),
        (node("n").cordoned().taint("dedicated=ml:NoSchedule"), true),
        (
            node("n").taint("example.org/flavour=ml:NoSchedule").label("example.org/flavour", "ml"),
            true,
        ),
        (
            node("n")
                .taint("example.org/x=y:NoSchedule")
                .annotation("node.gke.io/last-applied-node-taints", "example.org/x=y:NoSchedule"),
            true,
        ),
    ];
    let site = Site::with_nodes(&[]);
    for (node, adopted) in cases {
        site.add_node(node.clone());
        let spec = &site.report("taint r --nodes n -n team-a --dry-run", 0)["spec"];
        assert_eq!(spec["taints"].is_array(), adopted, "{node:?}");
        site.delete("node", "n");
    }
}

#[test]
fn a_maintenance_ends_as_if_the_node_had_never_been_reserved() {
    let site = Site::of([node("n1").cordoned().taint("kubevirt.io/drain:NoSchedule")]);
    site.refuses(
        "taint r --nodes n1 -n team-a --taint kubevirt.io/drain:NoSchedule",
        &["passing mark", "Leave out --taint"],
    );
    site.ok("taint r --nodes n1 -n team-a")
        .says("it is not adopted")
        .never_says("name both taints");
    site.kubectl("taint node n1 kubevirt.io/drain-").expect(0);
    site.ok("sync");
    assert_eq!(site.taints("n1"), ["nodereserve.dev/reserved=r:NoSchedule"]);
    site.merge_patch(
        "nres",
        "r",
        json!({"spec": {"taints": [{"key": "kubevirt.io/drain", "effect": "NoSchedule"}]}}),
    );
    site.reserve("doctor").says("looks like another tool's passing mark");
}

#[test]
fn a_node_that_is_being_taken_away_is_not_chosen_and_rank_says_why() {
    let scheduled = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}, {"type": "VMEventScheduled", "status": "True"}]}});
    let leaving = [
        node("a").taint("ToBeDeletedByClusterAutoscaler=1767225600:NoSchedule"),
        node("b").taint("karpenter.sh/disrupted:NoSchedule"),
        node("c").taint("kops.k8s.io/scheduled-for-update:PreferNoSchedule"),
        node("d").label("nvidia.com/gpu-driver-upgrade-state", "drain-required"),
        node("e").annotation("machineconfiguration.openshift.io/state", "Working"),
        node("f").with(scheduled),
    ];
    let rest = [
        node("odd").taint("acme.example.org/wrench:NoSchedule"),
        node("sound").label("nvidia.com/gpu-driver-upgrade-state", "upgrade-done"),
    ];
    let site = Site::of(leaving.into_iter().chain(rest).map(|node| node.label("pool", "x")));
    site.run([managed("team-b", "web").on("sound")]);
    assert_eq!(site.ok("rank -l pool=x -o name").stdout, "node/sound\nnode/odd\n");
    site.ok("rank -l pool=x").says("never chosen: it has the taint ToBeDeletedByClusterAutoscaler");
    site.refuses("cordon r -l pool=x --count 3", &["only 2 can be chosen", "b (being taken away"]);
    assert_eq!(site.report("taint r -l pool=x --count 1 -A", 0)["members"], json!(["sound"]));
}

#[test]
fn taking_part_of_an_autoscaled_pool_names_the_status_taint() {
    let site =
        Site::of(["n1", "n2"].map(|name| node(name).label("eks.amazonaws.com/nodegroup", "gpu")));
    let prefixed = "status-taint.cluster-autoscaler.kubernetes.io/reserved=r:NoSchedule";
    site.ok("taint r --nodes n1 -A --dry-run")
        .says("--status-taint=nodereserve.dev/reserved")
        .says(prefixed);
    site.ok(&format!("taint r --nodes n1 -A --dry-run --taint {prefixed}"))
        .never_says("--status-taint");
    site.ok("taint r -l eks.amazonaws.com/nodegroup=gpu -A --dry-run").never_says("--status-taint");
}
