//! Every report on fixed input. The JSON ones are the compatibility promise: a field may be added,
//! and none may go or change its meaning.

mod bookings;

use super::{
    blockers::Blockers, change::*, drain::*, handover::*, notices::Notices, rank::Ranking,
    status::*, verify::Verification, *,
};
use jiff::{SignedDuration, Timestamp};
use reserve_model::{
    drain::{Drained, Fate},
    edit::{ClusterSnapshot, Release},
    gpu, hold,
    k8s::Node,
    pods::{Consent, Context, Report, Residents},
    reservation::{Reservation, Reservations, Span},
    status::{
        self,
        answer::Question,
        calendar::{Calendar, Scope},
    },
    timeline::Inventory,
    usage::Totals,
};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

const HOSTILE: &str = "\u{1b}[2J\u{9b}31m\u{202e} | **bold** [x](http://example.org) <img src=x> @team #12\n# heading";

fn now() -> Timestamp {
    "2027-01-11T09:00:00Z".parse().unwrap()
}

fn read<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn reservation(reason: &str) -> Reservation {
    let names = ["wrk-101", "wrk-94", "wrk-95", "wrk-96"];
    let spec = json!({"mode": "Closed", "nodes": {"names": names}, "protect": [{"namespaces": ["class-ds1"]}], "emptyBy": "2027-02-01T00:00:00Z", "reason": reason, "contact": "ops@example.org"});
    read(json!({"metadata": {"name": "move"}, "spec": spec}))
}

fn open_nodes() -> Vec<Node> {
    let room = json!({"cpu": "64", "memory": "512Gi", "pods": "250", "nvidia.com/gpu": "4"});
    let status = json!({"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]});
    ["wrk-101", "wrk-94", "wrk-95", "wrk-96", "wrk-97"]
        .map(|name| read(json!({"metadata": {"name": name, "uid": name}, "status": status})))
        .into()
}

fn held_nodes(reservations: &Reservations) -> Vec<Node> {
    open_nodes()[..4].iter().map(|node| hold::plan(node, reservations, now()).node).collect()
}

/// Four nodes, each with `daemons` DaemonSet pods, `notebooks` notebooks and one service.
fn report(daemons: usize, notebooks: usize, user: &str) -> Report {
    let reservations: Reservations =
        [reservation("GPUs for the bare-metal pool")].into_iter().collect();
    let nodes = held_nodes(&reservations);
    let mut residents = Residents::default();
    for (index, node) in nodes.iter().enumerate() {
        residents.expect(node.name());
        let mut add = |namespace: &str, name: String, kind: &str, age: usize, mut pod: Value| {
            let owner = json!([{"apiVersion": "apps/v1", "kind": kind, "name": name.trim_end_matches("-0"), "controller": true}]);
            let created = now() - SignedDuration::from_hours(24 * age as i64);
            for (key, value) in [
                ("namespace", json!(namespace)),
                ("uid", json!(name)),
                ("name", json!(name)),
                ("creationTimestamp", json!(created)),
                ("ownerReferences", owner),
            ] {
                pod["metadata"][key] = value;
            }
            pod["spec"]["nodeName"] = json!(node.name());
            residents.add(read(pod), now());
        };
        let with = |medium: &str, path: &str, limits: Value| json!({"volumes": [{"name": "data", "emptyDir": {"medium": medium}}], "containers": [{"resources": {"limits": limits}, "volumeMounts": [{"name": "data", "mountPath": path}]}]});
        (0..daemons).for_each(|n| {
            add("platform", format!("agent-{n}-{index}"), "DaemonSet", 90, json!({}))
        });
        for n in (0..notebooks).map(|n| 4 * n + index) {
            let metadata = json!({"labels": {"notebook-name": "nb"}, "annotations": {"opendatahub.io/username": format!("{user}{n}@example.edu")}});
            let spec = with(
                "Memory",
                "/dev/shm",
                json!({"cpu": 2, "memory": "8Gi", "nvidia.com/gpu": usize::from(n < 6)}),
            );
            add(
                if n % 7 == 0 { "research" } else { "class-ds1" },
                format!("jupyter-nb-student{n}-0"),
                "StatefulSet",
                3 + n % 25,
                json!({"metadata": metadata, "spec": spec}),
            );
        }
        match [("auth", "keycloak-0"), ("records", "mongodb-0"), ("monitoring", "prometheus-0")]
            .get(index)
        {
            Some((namespace, name)) => add(
                namespace,
                name.to_string(),
                "StatefulSet",
                40,
                json!({"spec": with("", "/data", json!({"cpu": 1}))}),
            ),
            None => add("web", "portal-7d9c4-x2x8q".into(), "ReplicaSet", 5, json!({})),
        }
    }
    Context { reservation: reservations.get("move").cloned(), reservations, ..Context::new(now()) }
        .report(&nodes, residents)
}

fn status(reason: &str) -> Status {
    let mut stored = reservation(reason);
    stored.status.handovers = vec![read(
        json!({"node": "wrk-94", "uid": "wrk-94", "time": now(), "evidence": ["closed by cordon"]}),
    )];
    let reservations: Reservations = [stored.clone()].into_iter().collect();
    let mut nodes = held_nodes(&reservations);
    nodes[3].spec.unschedulable = false;
    nodes.remove(1);
    let mut members = hold::standings(&nodes, &reservations, now()).remove("move").unwrap();
    let strangers = [Some(vec!["auth/keycloak-0".to_string()]), None, Some(vec![]), Some(vec![])];
    let spec = stored.spec.clone().unwrap();
    members
        .iter_mut()
        .zip(&strangers)
        .for_each(|(member, pods)| member.count(spec.mode, pods.as_ref().map_or(0, Vec::len)));
    let reservation = ReservationStatus {
        name: "move".into(),
        phase: status::phase(Some(&stored), &members, now()),
        next: status::next_command("move", Some(&stored), status::After::Looking(&members, now()))
            .map(|command| command.to_string()),
        problem: None,
        available: None,
        advice: None,
        stuck_pods: vec![],
        days_left: spec.empty_by().map(|by| status::days_left(by, now())),
        notified_at: Some(now()),
        window: spec.window(now()),
        deadline: None,
        lent: None,
        spec: Some(spec),
        nodes: members
            .into_iter()
            .zip(strangers)
            .map(|(member, strangers)| NodeStatus {
                pods: strangers
                    .iter()
                    .flatten()
                    .map(|pod| Blocker {
                        pod: pod.clone(),
                        contact: Some("ada@example.edu".into()),
                        leave: None,
                    })
                    .collect(),
                member,
                strangers,
            })
            .collect(),
    };
    Status {
        observed_at: now(),
        reservations: vec![reservation],
        warnings: vec![],
        incomplete: vec![],
    }
}

/// Synthetic readings.
fn verification() -> Verification {
    let process = "<process_info><pid>4821</pid><type>C</type><process_name>python3 --token=x</process_name><used_memory>900 MiB</used_memory></process_info>";
    let judge = |name: &str, used: u32, processes: &str| {
        let gpu = format!(
            "<gpu id=\"0000:01:00.0\"><fb_memory_usage><used>{used} MiB</used></fb_memory_usage><processes>{processes}</processes></gpu>"
        );
        gpu::judge_capture(
            name,
            &format!("<nvidia_smi_log><attached_gpus>1</attached_gpus>{gpu}</nvidia_smi_log>"),
            &gpu::Allowances::default(),
        )
    };
    Verification {
        nodes: vec![
            judge("wrk-94", 4, ""),
            judge("wrk-95", 904, process),
            judge("wrk-96", 18_000, ""),
        ],
    }
}

fn plain(view: &impl View) -> String {
    let text = anstream::adapter::strip_str(&columns::render(&view.page(false))).to_string();
    assert!(text.lines().all(|line| line.width() <= columns::WIDTH), "{text}");
    text
}

fn json<V: View>(view: &V) -> String {
    let mut out = Escaping(Vec::new());
    serde_json::to_writer_pretty(
        &mut out,
        &Typed { api_version: API_VERSION, kind: V::KIND, view },
    )
    .unwrap();
    String::from_utf8(out.0).unwrap()
}

fn frozen(name: &str, view: &impl View) {
    insta::assert_snapshot!(name, format!("{}\n{}", plain(view), json(view)));
}

#[test]
fn four_nodes_of_42_pods_fit_one_screen() {
    let view = Blockers {
        left_out: vec![],
        report: report(27, 14, "student"),
        next: Some("kubectl reserve notify move".into()),
    };
    assert!(plain(&view).lines().count() <= 40);
    insta::assert_snapshot!("blockers-crowded", plain(&view));
}

#[test]
fn reports_keep_their_text_and_json() {
    let mut few = report(1, 1, "student");
    let stored = reservation("GPUs for the bare-metal pool");
    let spec = stored.spec.clone().unwrap();
    frozen(
        "rank",
        &Ranking {
            left_out: vec![],
            nodes: reserve_model::allocate::rank(&open_nodes(), &few, &[]),
            sort_by: vec![],
            incomplete: vec![],
        },
    );
    few.nodes.truncate(1);
    frozen("notify", &Notices::new("move", &spec, &few));
    let fates = [(Fate::Kept, vec![Consent::DeleteEmptyDirData]), (Fate::ToEvict, vec![])];
    let pods = few.blocking().zip(fates).map(|((node, pod), (fate, needs))| Drained {
        node: node.into(),
        pod: pod.clone(),
        fate,
        needs,
        detail: None,
        stopped: false,
        requeued: false,
    });
    frozen(
        "drain",
        &Drain {
            reservation: "move".into(),
            observed_at: now(),
            dry_run: true,
            pods: pods.collect(),
            ..Drain::default()
        },
    );
    frozen("status", &status("GPUs for the bare-metal pool"));
    frozen("verify", &verification());
    few.incomplete.push("poddisruptionbudgets: forbidden".into());
    frozen("blockers", &Blockers { left_out: vec![], report: few, next: None });
}

#[test]
fn a_handover_and_a_wait_keep_their_text_and_json() {
    let stored = reservation("GPUs for the bare-metal pool");
    let spec = stored.spec.clone().unwrap();
    let reservations: Reservations = [stored].into_iter().collect();
    let held = held_nodes(&reservations);
    let empty = Context::new(now());
    let member = &hold::standings(&held, &reservations, now())["move"][1];
    let mut residents = Residents::default();
    residents.expect("wrk-94");
    let pods = empty.report(&held[1..2], residents).nodes.remove(0);
    let signed = reserve_model::status::handover::SignOff::judge(
        &spec,
        member,
        Some((&held[1], &pods)),
        verification().nodes.first(),
        "admin",
        now(),
    );
    frozen(
        "handover",
        &Handovers {
            reservation: "move".into(),
            nodes: vec![signed],
            next: Some("kubectl delete node wrk-94".into()),
        },
    );
    let awaited = Awaited {
        name: "wrk-94".into(),
        reached: false,
        detail: "1 blocking pod: auth/keycloak-0".into(),
    };
    frozen(
        "wait",
        &Waited {
            reservation: "move".into(),
            r#for: "empty",
            timed_out: true,
            nodes: vec![awaited],
            next: None,
        },
    );
}

#[test]
fn a_sync_and_a_release_keep_their_text_and_json() {
    let stored = reservation("GPUs for the bare-metal pool");
    let reservations: Reservations = [stored].into_iter().collect();
    let held = held_nodes(&reservations);
    let plan =
        Release::plan(Some("move"), Some(&["wrk-94".into()]), false, &held, &reservations, now())
            .unwrap();
    frozen(
        "sync",
        &Synced { dry_run: true, nodes: plan.changes.clone(), members: vec![], problems: vec![] },
    );
    frozen(
        "release",
        &Released {
            dry_run: false,
            deleted: vec![],
            nodes: plan.changes,
            handovers: plan.handovers,
            record: None,
            usage: vec![],
            stays: plan.stays,
            warnings: plan.warnings,
        },
    );
}

#[test]
fn a_plan_and_an_explanation_keep_their_text_and_json() {
    let spec = json!({"mode": "Dedicated", "nodes": {"names": ["wrk-94"]}, "admit": [{"namespaces": ["spark"], "workloads": ["spark-executor"]}]});
    let stored: Reservation = read(json!({"metadata": {"name": "spark"}, "spec": spec}));
    let spec = stored.spec.clone().unwrap();
    let nodes = open_nodes();
    let none = Reservations::default();
    let inventory = Inventory::new(&nodes, &none, now());
    let plan = ClusterSnapshot::new(&nodes, &inventory).assess(&stored, &spec);
    let reserved = Reserved {
        name: "spark".into(),
        action: Action::Created,
        dry_run: false,
        created_crd: false,
        spec,
        changed: vec![],
        in_force: true,
        windows: vec![],
        now: now(),
        members: plan.members,
        nodes: plan.changes,
        chosen: vec![],
        sort_by: vec![],
        open_before: plan.open_before,
        open_after: plan.open_after,
        least_open: plan.least_open,
        warnings: plan.warnings,
        next: Some("kubectl reserve status spark".into()),
    };
    frozen("taint", &reserved);

    let mut index = reserve_model::admission::Index::default();
    index.set_reservation("spark", Some(stored));
    index.set_node("wrk-94", Some(hold::plan(&nodes[1], index.reservations(), now()).node));
    let explain = |role: &str| {
        let pod = read(json!({"metadata": {"namespace": "spark", "labels": {"spark-role": role}}}));
        let explanation = index.explain(format!("Pod spark/{role}"), &pod, "", &[], now());
        Question {
            pod: &pod,
            schedulers_words: None,
            workload: None,
            forecasts: &[],
            index: &index,
            now: now(),
        }
        .answer(explanation)
    };
    frozen(
        "explain",
        &explain::Explanations {
            pods: vec![explain("executor"), explain("driver")],
            warnings: vec![],
        },
    );
}

#[test]
fn a_checkup_and_the_versions_keep_their_text_and_json() {
    frozen(
        "doctor",
        &doctor::Checkup {
            checks: vec![
                reserve_model::doctor::kubernetes("v1.34.3"),
                reserve_model::doctor::controller(None, None),
            ],
        },
    );
    frozen(
        "version",
        &doctor::Versions { plugin: "0.1.0", webhook: None, kubernetes: Some("v1.34.3".into()) },
    );
}

#[test]
fn a_calendar_and_usage_keep_their_text_and_json() {
    let stored = |name: &str, mut spec: Value| -> Reservation {
        (spec["mode"], spec["admit"]) = (json!("Dedicated"), json!([{"namespaces": [name]}]));
        read(
            json!({"metadata": {"name": name, "uid": name, "creationTimestamp": now()}, "spec": spec}),
        )
    };
    let repeat = json!({"schedule": "0 14 * * Tue,Thu", "duration": "2h", "timeZone": "America/New_York", "skip": ["2027-01-19"]});
    let job = json!({"nodes": {"names": ["wrk-96", "wrk-97"]}, "startTime": "2027-01-15T05:00:00Z", "endTime": "2027-01-18T05:00:00Z", "reason": "a paper", "contact": "ops@example.org"});
    let reservations: Reservations = [
        stored(
            "class",
            json!({"nodes": {"names": ["wrk-94", "wrk-95"]}, "leadTime": "1h", "repeat": repeat}),
        ),
        stored("job", job),
    ]
    .into_iter()
    .collect();
    let nodes = open_nodes();
    let end = now() + SignedDuration::from_hours(14 * 24);
    let inventory = Inventory::new(&nodes, &reservations, now());
    let span = Span { from: now(), until: end };
    let calendar = Calendar::of(&inventory, &inventory.nodes, Scope::Everything, span);
    frozen(
        "calendar",
        &calendar::CalendarPage {
            calendar,
            zone: jiff::tz::TimeZone::get("America/New_York").unwrap(),
        },
    );

    let totals = |name: &str, [reserved, used, borrowed, unknown]: [f64; 4]| {
        let hours = |per: f64| {
            read(
                json!({"reserved": reserved * per, "used": used * per, "borrowed": borrowed * per, "unknown": unknown * per}),
            )
        };
        Totals {
            name: name.into(),
            reason: None,
            contact: None,
            gpu_hours: hours(1.0),
            cpu_hours: hours(16.0),
        }
    };
    let reservations =
        vec![totals("class", [720.0, 310.5, 180.0, 0.0]), totals("job", [576.0, 540.0, 0.0, 24.0])];
    frozen("usage", &usage::Usage { observed_at: now(), reservations, incomplete: vec![] });
}

#[test]
fn markdown_is_a_checklist_in_which_cluster_text_stays_text() {
    insta::assert_snapshot!("status-markdown", markdown::render(&status(HOSTILE).ticket()));
    let mut report = report(1, 1, HOSTILE);
    report.nodes.truncate(1);
    insta::assert_snapshot!(
        "blockers-markdown",
        markdown::render(&Blockers { left_out: vec![], report, next: None }.page(false))
    );
}

#[test]
fn no_format_lets_a_control_character_through() {
    let view = status(HOSTILE);
    let yaml = yaml(&view).unwrap();
    for output in [plain(&view), json(&view), markdown::render(&view.page(false)), yaml.clone()] {
        assert!(
            !output.chars().any(|c| c != '\n' && reserve_model::text::is_hazard(c)),
            "{output}"
        );
    }
    for data in [
        serde_json::from_str::<Value>(&json(&view)).unwrap(),
        serde_saphyr::from_str(&yaml).unwrap(),
    ] {
        assert_eq!(data["reservations"][0]["spec"]["reason"], HOSTILE);
    }
    assert!(!columns::render(&view.page(false)).contains("\u{1b}[2J"));
}

#[test]
fn long_and_wide_names_still_fit() {
    let mut report = report(1, 1, "学生");
    report.nodes.iter_mut().for_each(|node| {
        node.name = format!("{}.{}", "ip-10-0-120-245".repeat(4), "compute.internal".repeat(4))
    });
    report.nodes[0].pods.iter_mut().for_each(|pod| pod.name = "p".repeat(253));
    assert!(
        plain(&Blockers { left_out: vec![], report, next: None }).contains("学生0@example.edu")
    );
}
