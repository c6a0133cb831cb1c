//! Seeded reservations and pods on the real scheduler, judged by an oracle that shares no code with the product.

use std::collections::BTreeMap;

use fastrand::Rng;
use reserve_model::{
    admission::{Index, PodRequest as Request},
    k8s,
    reservation::{Reservation, installation::Exemptions},
};
use serde_json::from_value;

use super::*;

const NODES: [&str; 7] = ["n0", "n1", "n2", "n3", "n4", "n5", "open"];
const NAMESPACES: [&str; 3] = ["team-a", "team-b", "guests"];
const DAEMON_SETS: &str = "system:serviceaccount:kube-system:daemon-set-controller";
const PODS: usize = 80;

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

struct Rule {
    namespace: &'static str,
    executors_only: bool,
    placement: &'static str,
}

/// A reservation, as the oracle knows it.
struct Claim {
    object: Value,
    nodes: Vec<&'static str>,
    taint: Value,
    rules: Vec<Rule>,
    denies: bool,
    /// Whether `guests` may borrow its nodes.
    lends: bool,
}

impl Claim {
    /// Three Dedicated ones on a pool each, and a Closed one that may lie over them.
    fn generate(rng: &mut Rng, index: usize) -> Claim {
        let (name, policy) = (format!("r{index}"), pick(rng, &["Deny", "Steer"]));
        let denies = policy == "Deny";
        if index == 3 {
            let (with, key) = pick(
                rng,
                &[
                    ("Cordon", "node.kubernetes.io/unschedulable"),
                    ("Taint", "nodereserve.dev/closed"),
                ],
            );
            // A toleration of the cordon is one of every cordon, so it is steered under any policy.
            let denies = denies && with == "Taint";
            let nodes = vec![pick(rng, &NODES[..6])];
            let object = closed(
                &name,
                json!({"nodes": named(&nodes), "closeWith": with, "strangerPolicy": policy}),
            );
            return Claim {
                object,
                nodes,
                taint: taint(key, ""),
                rules: Vec::new(),
                denies,
                lends: false,
            };
        }
        let nodes = NODES[2 * index..][..rng.usize(1..=2)].to_vec();
        let set = if nodes.len() == 2 { pool(&format!("p{index}")) } else { named(&nodes) };
        let taints = [
            taint(RESERVED, &name),
            taint("shared", "yes"),
            taint("shared", &name),
            taint("k8s.dask.org_dedicated", "worker"),
        ];
        let taint = pick(rng, &taints);
        let rules: Vec<_> = (0..rng.usize(1..=2))
            .map(|_| Rule {
                namespace: pick(rng, &["team-a", "team-b", "team-*"]),
                executors_only: rng.bool(),
                placement: pick(rng, &["Allow", "Prefer", "Require"]),
            })
            .collect();
        let write = |rule: &Rule| {
            let mut written = json!({"namespaces": [rule.namespace], "placement": rule.placement});
            merge(
                &mut written,
                json!({"workloads": rule.executors_only.then_some(["spark-executor"])}),
            );
            written
        };
        let admit: Vec<_> = rules.iter().map(write).collect();
        let lend = (index != 1).then(|| json!([{"namespaces": ["guests"]}]));
        let object = dedicated(
            &name,
            json!({"nodes": set, "taints": [taint], "admit": admit, "strangerPolicy": policy, "lend": lend}),
        );
        Claim { object, nodes, taint, rules, denies, lends: lend.is_some() }
    }

    /// The placement that it gives `pod`, or `None` for a stranger.
    fn admits(&self, pod: &Wish) -> Option<&str> {
        let matches = |rule: &&Rule| {
            pod.namespace.starts_with(rule.namespace.trim_end_matches('*'))
                && (pod.executor || !rule.executors_only)
        };
        self.rules.iter().find(matches).map(|rule| rule.placement).or((self.lends
            && pod.namespace == "guests"
            && pod.displaceable
            && !pod.by_name)
            .then_some("Borrow"))
    }
}

/// A pod, as the oracle knows it.
#[derive(Debug)]
struct Wish {
    object: Pod,
    name: String,
    namespace: &'static str,
    executor: bool,
    tolerations: Vec<Value>,
    /// The nodes that it would take.
    nodes: Vec<&'static str>,
    by_name: bool,
    displaceable: bool,
}

fn toleration(rng: &mut Rng, claims: &[Claim]) -> Value {
    let exact = claims[rng.usize(..claims.len())].taint.clone();
    let choices = [
        anything(),
        json!({"operator": "Exists", "effect": "NoSchedule"}),
        json!({"operator": "Exists", "effect": "NoExecute"}),
        json!({"operator": "Exists", "key": exact["key"]}),
        taint("k8s.dask.org/dedicated", "worker"),
        exact.clone(),
        exact,
    ];
    pick(rng, &choices)
}

impl Wish {
    fn generate(rng: &mut Rng, index: usize, claims: &[Claim]) -> Wish {
        let (name, namespace, executor) = (format!("p{index}"), pick(rng, &NAMESPACES), rng.bool());
        let tolerations: Vec<_> = (0..rng.usize(..3)).map(|_| toleration(rng, claims)).collect();
        let object = pod(namespace, &name)
            .label("spark-role", if executor { "executor" } else { "driver" })
            .spec(json!({"tolerations": tolerations, "hostNetwork": rng.usize(..5) == 0}));
        let (class, grace) = (
            pick(rng, &["", "nodereserve-borrower", "nodereserve-borrower"]),
            pick(rng, &[1, 1, 120, 121]),
        );
        let object = object
            .spec(json!({"priorityClassName": class, "terminationGracePeriodSeconds": grace}));
        let displaceable = !class.is_empty() && grace <= 120;
        let (a, b, kind) = (pick(rng, &NODES), pick(rng, &NODES), rng.usize(..5));
        let (object, nodes) = match kind {
            0 => (object.on(a), vec![a]),
            1 => (object, NODES.to_vec()),
            2 => {
                let host = json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [a]}]});
                (requiring(object, json!([host, {}, pinned(b)])), vec![a, b])
            }
            _ => (aimed(object, a), vec![a]),
        };
        Wish {
            object,
            name,
            namespace,
            executor,
            tolerations,
            nodes,
            by_name: kind == 0,
            displaceable,
        }
    }

    /// The nodes that it would take, on which it is no stranger, and which its placements allow.
    fn fits(&self, claims: &[Claim]) -> Vec<&str> {
        let required: Vec<_> = claims
            .iter()
            .filter(|claim| !self.by_name && claim.admits(self) == Some("Require"))
            .collect();
        let fits = |node: &&str| {
            claims.iter().all(|claim| !claim.nodes.contains(node) || claim.admits(self).is_some())
                && (required.is_empty() || required.iter().any(|claim| claim.nodes.contains(node)))
        };
        self.nodes.iter().copied().filter(fits).collect()
    }

    fn deserves_denial(&self, claims: &[Claim]) -> bool {
        if self.by_name {
            return self.fits(claims).is_empty();
        }
        let given = |taint: &Value| {
            claims.iter().any(|claim| claim.taint == *taint && claim.admits(self).is_some())
        };
        claims.iter().any(|claim| {
            claim.denies && self.tolerations.contains(&claim.taint) && !given(&claim.taint)
        })
    }
}

fn pinned(node: &str) -> Value {
    json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]})
}

/// How often each kind of case came up, so that a generator that stops making one is noticed.
type Tally = BTreeMap<&'static str, usize>;

fn check_scheduling(site: &Site, claims: &[Claim], wishes: &[Wish], tally: &mut Tally) {
    let mut created = Vec::new();
    for wish in wishes {
        let response = site.try_create(wish.object.clone());
        assert_eq!(response.is_ok(), !wish.deserves_denial(claims), "{wish:?}: {response}");
        if response.is_ok() {
            created.push(wish);
        } else {
            response.refused(403, "does not admit this pod");
            *tally.entry("denied").or_default() += 1;
        }
    }
    for wish in created {
        let (fits, node) = (wish.fits(claims), site.scheduled(wish.namespace, &wish.name));
        let case = match node.as_deref() {
            Some(node) => {
                assert!(fits.contains(&node), "it does not belong on {node}: {wish:?}");
                if claims.iter().any(|claim| claim.nodes.contains(&node)) {
                    "on a held node"
                } else {
                    "elsewhere"
                }
            }
            None => {
                assert!(fits.is_empty(), "it is starved, and fits {fits:?}: {wish:?}");
                "pending"
            }
        };
        *tally.entry(case).or_default() += 1;
    }
}

/// Borrowers take every GPU that is lent, and each pod that is admitted there still gets one.
fn check_preemption(site: &Site, claims: &[Claim], tally: &mut Tally) {
    let unclosed = |node: &&&str| !claims[3].nodes.contains(node);
    for (claim, node) in claims
        .iter()
        .filter(|it| it.lends)
        .flat_map(|it| it.nodes.iter().filter(unclosed).map(move |node| (it, node)))
    {
        let borrower = aimed(pod("guests", &format!("on-{node}")), node)
            .gpus(1)
            .spec(json!({"priorityClassName": "nodereserve-borrower"}));
        site.create(borrower.label("app", "guest"));
        assert_eq!(site.running("guests", &format!("on-{node}")), *node);
        let namespace = claim.rules[0].namespace.replace('*', "a");
        let owner = aimed(pod(&namespace, &format!("for-{node}")), node)
            .gpus(1)
            .label("spark-role", "executor");
        let wish = Wish {
            object: owner.clone(),
            name: String::new(),
            namespace: if namespace == "team-a" { "team-a" } else { "team-b" },
            executor: true,
            tolerations: vec![],
            nodes: vec![node],
            by_name: false,
            displaceable: false,
        };
        if !wish.fits(claims).is_empty() {
            site.create(owner);
            assert_eq!(site.running(&namespace, &format!("for-{node}")), *node);
            *tally.entry("preempted a borrower").or_default() += 1;
        }
    }
}

/// With what the API server fills in from the priority class.
fn slim(mut pod: Value) -> k8s::Pod {
    if pod["spec"]["priorityClassName"] == "nodereserve-borrower" {
        (pod["spec"]["priority"], pod["spec"]["preemptionPolicy"]) = (json!(-5), json!("Never"));
    }
    from_value(pod).unwrap()
}

/// With mutation out of the way, the API server refuses just what the decision function would.
fn check_match_conditions(
    site: &Site,
    rng: &mut Rng,
    claims: &[Claim],
    wishes: &[Wish],
    tally: &mut Tally,
) {
    site.delete("mutatingwebhookconfiguration", "nodereserve");
    eventually("mutation to stop", || {
        site.dry_run(pod("guests", "canary").tolerate(anything())).status == 403
    });
    let mut index = Index::new(Exemptions::default());
    index.set_reservations(
        site.list("nres", "")
            .into_iter()
            .map(|it| from_value::<Reservation>(it).unwrap())
            .collect(),
    );
    for name in NODES {
        index.set_node(name, Some(from_value(site.get("node", name)).unwrap()));
    }
    let mut compare =
        |case, new: Value, old: Option<Value>, user: &str, response: reserve_tests::Response| {
            let (pod, old) = (slim(new.clone()), old.map(slim));
            match index
                .validate(&Request { pod: &pod, old: old.as_ref(), user, now: Timestamp::now() })
                .denial()
            {
                Some(denial) => {
                    assert!(response.message().contains(&denial), "no hook saw {new}: {response}");
                    *tally.entry(case).or_default() += 1;
                }
                None => assert!(response.is_ok(), "{new}: {response}"),
            }
        };
    let waiting = site.create(gated(pod("guests", "waiting")));
    let update = site.path("pod", "guests/waiting") + "?dryRun=All";
    for wish in wishes {
        let fresh = wish.object.clone().with(json!({"metadata": {"name": "fresh"}}));
        compare(
            "denied as created",
            fresh.clone().into(),
            None,
            "admin",
            site.dry_run(fresh.clone()),
        );
        let daemon = requiring(
            owned_by_daemon_set(fresh.gpus(rng.u32(..2))),
            json!([pinned(wish.nodes[0])]),
        );
        let response = site.as_user(DAEMON_SETS).dry_run(daemon.clone());
        compare("denied as a DaemonSet's", daemon.into(), None, DAEMON_SETS, response);

        let (mut new, added) = (waiting.clone(), toleration(rng, claims));
        new["spec"]["tolerations"].as_array_mut().unwrap().push(added.clone());
        let response = site.request("PATCH", &update, Some(&adding(added)));
        compare("denied as updated", new, Some(waiting.clone()), "admin", response);
    }
}

#[test]
fn no_stranger_gets_in_no_fitting_pod_starves_and_every_denial_reaches_a_hook() {
    let mut tally = Tally::new();
    for seed in 1..=3 {
        let rng = &mut Rng::with_seed(seed);
        let claims: Vec<_> = (0..4).map(|index| Claim::generate(rng, index)).collect();
        let wishes: Vec<_> = (0..PODS).map(|index| Wish::generate(rng, index, &claims)).collect();
        println!(
            "seed {seed}: {}",
            json!(claims.iter().map(|claim| &claim.object).collect::<Vec<_>>())
        );
        let cluster = Cluster::shared();
        for (index, name) in NODES[..6].iter().enumerate() {
            cluster.add_node(node(name).gpus(1).label("pool", &format!("p{}", index / 2)));
        }
        let site = Site::on(cluster, &[]);
        site.hold(claims.iter().map(|claim| claim.object.clone()));
        check_scheduling(&site, &claims, &wishes, &mut tally);
        site.create(reserve_tests::objects::budget("guests", "guest", "app=guest", 0));
        check_preemption(&site, &claims, &mut tally);
        check_match_conditions(&site, rng, &claims, &wishes, &mut tally);
    }
    assert!(tally.remove("preempted a borrower") >= Some(3), "{tally:?}");
    assert!(tally.len() == 7 && tally.values().all(|count| *count >= 10), "{tally:?}");
}
