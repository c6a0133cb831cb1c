use super::*;
use crate::{
    k8s::{ClaimsByPod, DraGpus, Pod, ResourceClaim, ResourceSlice},
    pods::Size,
    reservation::Told,
};
use std::collections::HashMap;

/// Its name is its UID.
fn pod_of(namespace: &str, name: &str, extra: Value) -> Pod {
    let metadata = json!({"namespace": namespace, "name": name, "uid": name});
    pod(merged(json!({"metadata": metadata}), extra))
}

fn asking_for_gpus(count: i64) -> Value {
    json!({"spec": {"containers": [{"resources": {"limits": {"nvidia.com/gpu": count}}}]}})
}

/// What the watches show. Only the pods of `n1` are known.
struct Seen {
    nodes: Vec<Arc<Node>>,
    reservations: Reservations,
    pods: Vec<Pod>,
    claims: Option<Vec<ResourceClaim>>,
    watch: PodWatch,
}

impl Seen {
    fn new<const N: usize>(reservations: [Reservation; N], pods: Vec<Pod>) -> Self {
        let reservations = cluster_with(reservations);
        let nodes = ["n1", "n2"].map(|name| planned(&gpu_node(name, 4), &reservations, 0));
        let nodes = nodes.map(Arc::new).into();
        Self { nodes, reservations, pods, claims: None, watch: PodWatch::Working }
    }

    fn after(&self, previous: &Census, time: Timestamp) -> Census {
        let claims = self.claims.as_ref().map(ClaimsByPod::of);
        let sighting = Sighting {
            nodes: &self.nodes,
            reservations: &self.reservations,
            namespaces: &Default::default(),
            schedulers: &Default::default(),
            pods: &HashMap::from([("n1", self.pods.iter().collect())]),
            claims: claims.as_ref(),
            watch: self.watch,
        };
        previous.next(&sighting, time)
    }

    fn census(&self) -> Census {
        self.after(&Census::default(), now())
    }

    fn on_n1(&self, reservation: &str) -> Option<OnNode> {
        self.census().occupants[reservation].nodes.get("n1").cloned()
    }

    fn watched(&self, seconds: i64) -> Vec<String> {
        let nodes = Census::nodes_to_watch(&self.nodes, &self.reservations, at(seconds));
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort();
        nodes
    }
}

#[test]
fn a_census_counts_who_blocks_and_what_the_holder_uses() {
    let pods = vec![
        pod_of("team-a", "job", asking_for_gpus(3)),
        pod_of("team-b", "stranger", asking_for_gpus(1)),
    ];
    let expected = OnNode {
        uid: "uid-n1".into(),
        admitted: 1,
        allocatable: Size { gpus: 4, millicores: 8000 },
        model: "nvidia.com/gpu".into(),
        used: Size { gpus: 3, millicores: 0 },
        ..blocked_by(&["stranger"])
    };
    assert_eq!(Seen::new([booking("lab", json!({}))], pods).on_n1("lab"), Some(expected));
}

#[test]
fn a_census_says_when_it_was_taken_to_the_second_and_how_the_watch_is_doing() {
    let seen = Seen { watch: PodWatch::Down, ..Seen::new([], vec![]) };
    let census = seen.after(&Census::default(), at_millis(7900));
    assert_eq!((census.taken_at, census.watch), (Some(at(7)), PodWatch::Down));
}

#[test]
fn a_census_is_complete_once_it_has_been_taken_and_every_nodes_pods_are_known() {
    assert!(!Census::default().is_complete());
    assert!(Seen::new([booking("lab", json!({}))], vec![]).census().is_complete());
    let on_both = booking("lab", json!({"nodes": {"names": ["n1", "n2"]}}));
    assert!(!Seen::new([on_both], vec![]).census().is_complete());
}

#[test]
fn a_reservations_nodes_are_watched_from_before_its_window_until_it_has_ended() {
    let class = booking("class", json!({"startTime": at(100), "endTime": at(200)}));
    let seen = Seen::new([class], vec![]);
    assert_eq!(seen.watched(0), ["n1"]);
    assert_eq!(seen.watched(200), [""; 0]);
}

#[test]
fn pods_with_no_node_are_watched_only_while_some_reservation_lends() {
    let spec =
        json!({"startTime": at(100), "endTime": at(200), "lend": [{"namespaces": ["team-b"]}]});
    let seen = Seen::new([booking("class", spec)], vec![]);
    assert_eq!(seen.watched(199), ["", "n1"]);
    assert_eq!(seen.watched(200), [""; 0]);
}

#[test]
fn between_holds_pods_are_counted_only_for_an_amount_or_a_record_that_is_left() {
    let tomorrow = || json!({"startTime": at(86_400)});
    let mut recorded = booking("recorded", tomorrow());
    recorded.status.told = vec![Told { at: at(0), leave_by: at(0), evicts: false, pods: vec![] }];
    let all = [booking("named", tomorrow()), by_count("amount", 1, &["n1"], tomorrow()), recorded];
    let seen = Seen::new(all, vec![]);
    let counted = ["named", "amount", "recorded"].map(|name| seen.on_n1(name).is_some());
    assert_eq!(counted, [false, true, true]);
}

#[test]
fn pods_are_counted_from_the_beginning_of_a_hold_and_for_as_long_as_the_label_stays() {
    let first = booking("first", json!({"endTime": at(100)}));
    let seen = Seen::new([first, booking("second", json!({"startTime": at(100)}))], vec![]);
    let census = seen.after(&Census::default(), at(100));
    assert!(census.occupants["first"].nodes["n1"].held);
    assert!(!census.occupants["second"].nodes["n1"].held);
}

#[test]
fn occupants_are_the_same_allocation_until_their_pods_or_their_reservation_change() {
    let mut seen = Seen::new([booking("lab", json!({}))], vec![]);
    let first = seen.census();
    let is_shared = |seen: &Seen| {
        Arc::ptr_eq(&seen.after(&first, at(5)).occupants["lab"], &first.occupants["lab"])
    };
    assert!(is_shared(&seen));
    seen.pods.push(pod_of("team-b", "stranger", json!({})));
    assert!(!is_shared(&seen));
    seen.pods.clear();
    seen.reservations = cluster_with([booking("lab", json!({}))]);
    assert!(!is_shared(&seen));
}

#[test]
fn blocking_pods_are_named_only_for_a_reservation_that_has_a_deadline() {
    for (spec, expected) in [
        (json!({}), &[][..]),
        (json!({"drain": {}}), &["team-b/stranger"]),
        (json!({"emptyBy": at(600)}), &["team-b/stranger"]),
    ] {
        let pods =
            vec![pod_of("team-a", "job", json!({})), pod_of("team-b", "stranger", json!({}))];
        let census = Seen::new([booking("lab", spec)], pods).census();
        assert_eq!(census.blocking_paths("lab"), expected);
        assert_eq!(census.paths.len(), expected.len());
    }
}

/// `n1` offers four GPUs through DRA alone. Each claim is a device and the UIDs of its pods.
fn with_dra(pods: Vec<Pod>, claims: &[(&str, &[&str])]) -> Seen {
    let devices = ["0", "1", "2", "3"].map(|name| json!({"name": name}));
    let spec = json!({"driver": "gpu.nvidia.com", "nodeName": "n1", "pool": {"name": "n1"}, "devices": devices});
    let slice: ResourceSlice = read(json!({"spec": spec}));
    let claim = |(device, pods): &(&str, &[&str])| {
        let results = json!([{"driver": "gpu.nvidia.com", "pool": "n1", "device": device}]);
        let pods: Vec<_> = pods.iter().map(|uid| json!({"uid": uid})).collect();
        read(
            json!({"status": {"allocation": {"devices": {"results": results}}, "reservedFor": pods}}),
        )
    };
    let mut seen = Seen::new([booking("lab", json!({}))], pods);
    seen.nodes[0] = Node { dra: DraGpus::on("n1", [&slice]), ..node("n1", json!({})) }.into();
    seen.claims = Some(claims.iter().map(claim).collect());
    seen
}

#[test]
fn a_gpu_that_two_admitted_pods_claim_together_is_used_once() {
    let pods = vec![pod_of("team-a", "a", json!({})), pod_of("team-a", "b", json!({}))];
    let on = with_dra(pods, &[("0", &["a", "b"])]).on_n1("lab").unwrap();
    assert_eq!((on.allocatable.gpus, on.used.gpus, on.has_unknown_claims), (4, 1, false));
}

#[test]
fn a_claim_is_no_use_if_its_pod_is_a_stranger_a_daemon_or_not_running() {
    let daemon_set = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "controller": true});
    for pod in [
        pod_of("team-b", "a", json!({})),
        pod_of("team-a", "a", json!({"metadata": {"ownerReferences": [daemon_set]}})),
        pod_of("team-a", "a", json!({"status": {"phase": "Pending"}})),
    ] {
        assert_eq!(with_dra(vec![pod], &[("0", &["a"])]).on_n1("lab").unwrap().used.gpus, 0);
    }
}

#[test]
fn a_claim_that_meets_a_pods_request_is_not_counted_beside_that_request() {
    let pods = vec![pod_of("team-a", "a", asking_for_gpus(1))];
    assert_eq!(with_dra(pods, &[("0", &["a"])]).on_n1("lab").unwrap().used.gpus, 1);
}

#[test]
fn claims_that_have_not_been_read_make_use_unknown_only_on_a_node_with_dra() {
    let unread = Seen { claims: None, ..with_dra(vec![], &[]) };
    assert!(unread.on_n1("lab").unwrap().has_unknown_claims);
    let plain = Seen::new([booking("lab", json!({}))], vec![]);
    assert!(!plain.on_n1("lab").unwrap().has_unknown_claims);
}
