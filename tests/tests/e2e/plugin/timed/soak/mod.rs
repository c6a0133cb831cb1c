//! Short windows for minutes on end, while two replicas are killed and paused and pods keep coming.
//! What happened is judged afterwards, from watches of the test's own.

mod tenants;

use super::*;
use reserve_tests::{Api, signal};
use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

const NOTICE: f64 = 5.0;
/// How far apart two watches, or the scheduler's, may be.
const SKEW: f64 = 2.0;
const NODES: [&str; 6] = ["n1", "n2", "n3", "n4", "n5", "n6"];

/// Each version of each object, with the seconds since the start at which it was seen.
type History = Arc<Mutex<BTreeMap<String, Vec<(f64, Value)>>>>;

fn record(site: &Site, kind: &str, start: Instant, keep: fn(&Value) -> Value) -> History {
    let (history, events) = (History::default(), site.watch(kind, "timeoutSeconds=86400"));
    let shared = history.clone();
    thread::spawn(move || {
        for event in events.filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
            let (object, mut all) = (&event["object"], shared.lock().unwrap());
            let versions = all.entry(text(&object["metadata"]["name"]).into()).or_default();
            versions.push((start.elapsed().as_secs_f64(), keep(object)));
        }
    });
    history
}

fn holders(node: &Value) -> Value {
    let labels = node["metadata"]["labels"].as_object().into_iter().flatten();
    let names = labels.filter_map(|(key, _)| key.strip_prefix("held.nodereserve.dev/"));
    let taints =
        items(&node["spec"]["taints"]).iter().filter(|it| it["key"] == "nodereserve.dev/reserved");
    json!({"labels": names.collect::<Vec<_>>(), "taints": taints.map(|it| &it["value"]).collect::<Vec<_>>()})
}

fn fate(pod: &Value) -> Value {
    json!({
        "namespace": pod["metadata"]["namespace"],
        "node": pod["spec"]["nodeName"],
        "told": pod["metadata"]["annotations"][LEAVE_BY].is_string(),
        "evicted": condition(pod, "DisruptionTarget").is_some_and(|it| it["reason"] == "EvictionByEvictionAPI"),
    })
}

/// Its name begins with its kind.
fn random_pod(number: usize) -> Pod {
    let kinds = [
        "plain",
        "plain",
        "unmanaged",
        "scratch",
        "broad",
        "copying",
        "pinned",
        "borrower",
        "admitted",
    ];
    let (kind, booking) = (
        kinds[fastrand::usize(..kinds.len())],
        ["even", "odd", "class", "spare"][fastrand::usize(..4)],
    );
    let name = format!("{kind}-{number}");
    let stranger = managed("guests", &name);
    let made = match kind {
        "unmanaged" => pod("guests", &name),
        "scratch" => stranger.empty_dir("data", "/data"),
        "broad" => stranger.tolerate(json!({"operator": "Exists"})),
        "copying" => {
            stranger.tolerate(json!({"key": "nodereserve.dev/reserved", "value": booking}))
        }
        "pinned" => stranger.on(NODES[fastrand::usize(..NODES.len())]),
        "borrower" => stranger.spec(json!({"priorityClassName": "nodereserve-borrower"})),
        "admitted" => managed(booking, &name),
        _ => stranger,
    };
    made.spec(json!({"terminationGracePeriodSeconds": 1, "nodeSelector": {"shared": "true"}}))
}

/// Creates a few pods a second, and deletes each after a minute. Gives how many it offered.
fn send_pods(site: &Api, stop: &AtomicBool) -> usize {
    let mut alive = VecDeque::new();
    (0..)
        .take_while(|_| !stop.load(Ordering::Relaxed))
        .map(|number| {
            let made = site.try_create(random_pod(number)).body["metadata"].take();
            alive.extend(
                made["name"]
                    .as_str()
                    .map(|name| (Instant::now(), format!("{}/{name}", text(&made["namespace"])))),
            );
            while let Some((_, pod)) =
                alive.pop_front_if(|(at, _)| at.elapsed() > Duration::from_secs(60))
            {
                site.request("DELETE", &site.path("pod", &pod), None);
            }
            thread::sleep(Duration::from_millis(250));
        })
        .count()
}

/// Kills or pauses one replica, for less or more than the Lease lasts. The hooks follow as a Service would, late.
fn disturb(replicas: &mut [Webhook; 2]) -> &'static str {
    let pause = |from: u64, to: u64| {
        thread::sleep(Duration::from_millis(fastrand::u64(from * 1000..to * 1000)))
    };
    let leader = usize::from(replicas[1].metric("reserve_leader", &[]) == 1.0);
    let (victim, kills) =
        (if fastrand::u8(..4) > 0 { leader } else { 1 - leader }, fastrand::bool());
    if kills {
        replicas[victim].kill()
    } else {
        signal(replicas[victim].pid(), "STOP")
    }
    pause(1, 3);
    replicas[1 - victim].take_the_hooks();
    pause(1, 18);
    if kills {
        replicas[victim].restart()
    } else {
        signal(replicas[victim].pid(), "CONT")
    }
    replicas[victim].take_the_hooks();
    pause(5, 15);
    if kills { "kills" } else { "pauses" }
}

fn gpu_seconds(totals: &Value, share: &str) -> f64 {
    totals["gpuHours"][share].as_f64().unwrap_or(0.0) * 3600.0
}

/// A change of leader leaves a few seconds in which a node's change of hands is not seen.
#[track_caller]
fn check_hours(totals: &Value, seen: f64, further_seconds: f64) {
    let doubt = 0.02 * seen + gpu_seconds(totals, "unknown") + 8.0 * (SKEW + further_seconds);
    assert!((gpu_seconds(totals, "reserved") - seen).abs() <= doubt, "{seen} were seen: {totals}");
}

/// The ledger has all that `held` has, also of bookings that were cancelled. It was read `lag` later.
fn check_ledger(rows: &[Value], held: &BTreeMap<&str, f64>, lag: f64) {
    let mut by_account = BTreeMap::<&str, [f64; 3]>::new();
    for (name, seen) in held {
        let row = rows.iter().find(|row| row["reservation"] == *name).unwrap_or(&Value::Null);
        check_hours(row, *seen, lag);
        let sums = by_account.entry(row["account"].as_str().unwrap_or("none")).or_default();
        let figures = [gpu_seconds(row, "reserved"), gpu_seconds(row, "unknown"), *seen];
        sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
    }
    for row in rows.iter().filter(|row| !held.contains_key(text(&row["reservation"]))) {
        check_hours(row, 0.0, lag);
    }
    for (account, [reserved, unknown, seen]) in by_account {
        println!(
            "{account}: {reserved:.0} GPU-seconds, {unknown:.0} of them unknown; {seen:.0} were seen"
        );
    }
}

#[test]
#[allow(clippy::too_many_lines, reason = "it follows one story on one cluster, from top to bottom")]
fn short_windows_come_and_go_while_replicas_are_killed_and_paused() {
    let minutes = std::env::var("RESERVE_TEST_SOAK_MINUTES").map_or(1, |it| it.parse().unwrap());
    let pool = |name| {
        node(name)
            .gpus(4)
            .label("shared", "true")
            .label("pool", if ["n5", "n6"].contains(&name) { "spare" } else { "other" })
    };
    let site =
        Site::on(Box::new(Cluster::start()), NODES.map(pool).into_iter().chain(tenants::nodes()));
    let options = Webhook::options().scheduled_drain().bookings();
    options.clone().start(&site).terminate();
    let mut replicas = ["first", "second"].map(|name| {
        options.clone().unregistered().args(&format!("--identity {name}")).start(&site)
    });
    replicas[0].take_the_hooks();
    let (start, clock) = (Instant::now(), jiff::Timestamp::now().as_duration().as_secs_f64());
    let (nodes, pods) =
        (record(&site, "nodes", start, holders), record(&site, "pods", start, fate));
    eventually("a leader", || replicas.iter().any(|it| it.metric("reserve_leader", &[]) == 1.0));
    for (name, flags) in [
        ("even", "--nodes n1,n2 --every '0-58/2 * * * *' --lasting 1m"),
        ("odd", "--nodes n1,n2 --every '1-59/2 * * * *' --lasting 1m"),
        ("class", "--nodes n3,n4 --every '* * * * *' --lasting 20s --lend guests"),
        ("spare", "-l pool=spare --count 1 --replace-failed --every '* * * * *' --lasting 15s"),
    ] {
        site.namespace(name);
        site.ok(&format!("taint {name} -n {name} --time-zone UTC --lead 15s {flags}"));
        site.ok(&format!("drain {name} --at start --notice {NOTICE}s --yes"));
    }
    tenants::offer(&site);
    let (booked, stop, mut tally) =
        (start.elapsed().as_secs_f64(), AtomicBool::new(false), BTreeMap::<_, usize>::new());
    thread::scope(|scope| {
        let (api, stop) = (Api::clone(&site), &stop);
        let for_tenants = api.clone();
        let booker = scope.spawn(move || tenants::keep_booking(&for_tenants, stop));
        let sender = scope.spawn(move || send_pods(&api, stop));
        let has_evicted =
            || pods.lock().unwrap().values().flatten().any(|(_, it)| it["evicted"] == true);
        let has_seen_all = || has_evicted() && tenants::has_given_up_a_window(&site);
        let is_before = |minutes: u64| start.elapsed() < Duration::from_secs(60 * minutes);
        let disturbed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            while is_before(minutes) || (!has_seen_all() && is_before(minutes + 4)) {
                *tally.entry(disturb(&mut replicas)).or_default() += 1;
            }
        }));
        stop.store(true, Ordering::Relaxed);
        tally.insert("pods offered", sender.join().unwrap());
        tally.insert("tenants' bookings", booker.join().unwrap());
        disturbed.unwrap();
    });
    let (usage, end) = (site.ok("usage -o json").json(), start.elapsed().as_secs_f64());
    let ledger = site.ok("usage --by account,reservation -o json").json();
    let ledger_lag = start.elapsed().as_secs_f64() - end;
    let (nodes, pods) = (nodes.lock().unwrap().clone(), pods.lock().unwrap().clone());

    let mut held = BTreeMap::<&str, f64>::new();
    for (name, versions) in &nodes {
        for (index, (at, node)) in versions.iter().enumerate() {
            let labels = items(&node["labels"]);
            assert!(
                labels.len() <= 1 && node["labels"] == node["taints"],
                "{name} at {at}: {node}"
            );
            assert!(
                !["n1", "n2"].contains(&&**name) || *at < booked || labels.len() == 1,
                "{name} was open at {at}"
            );
            let until = versions.get(index + 1).map_or(end, |(next, _)| *next);
            labels.iter().for_each(|it| *held.entry(text(it)).or_default() += 4.0 * (until - at));
            *tally.entry("node writes").or_default() +=
                usize::from(index > 0 && versions[index - 1].1 != *node);
        }
    }
    // Whether the node was open at any time just before `at`, or had a holder that passes `test`.
    let had = |node: &Value, at: f64, test: &dyn Fn(&str) -> bool| {
        let versions = &nodes[text(node)];
        let first = versions.iter().rposition(|(seen, _)| *seen <= at - SKEW).unwrap_or(0);
        let mut then = versions[first..].iter().take_while(|(seen, _)| *seen <= at + SKEW);
        then.any(|(_, it)| test(text(&it["labels"][0])))
    };
    for (name, versions) in &pods {
        let (kind, first) = (name.split('-').next().unwrap(), |field: &str| {
            versions.iter().find(|(_, it)| it[field] == true || it[field].is_string())
        });
        let Some((bound, pod)) = first("node") else { continue };
        let is_welcome = |holder: &str| {
            holder.is_empty()
                || pod["namespace"] == holder
                || (kind == "borrower" && holder == "class")
        };
        // With no leader a label outlasts its hold, and the hooks go by the clock.
        let second = (clock + bound) % 60.0;
        let is_over = |holder: &str| {
            let end = [("class", 20.0), ("spare", 15.0)].into_iter().find(|(it, _)| *it == holder);
            end.is_some_and(|(_, end)| (end..45.0 + SKEW / 4.0).contains(&second))
        };
        assert!(
            had(&pod["node"], *bound, &|it| is_welcome(it) || is_over(it)),
            "{name} got in at {bound}, second {second}: {pod}"
        );
        if !had(&pod["node"], *bound, &is_welcome) {
            *tally.entry("pods placed under a label that had outlasted its hold").or_default() += 1;
        }
        *tally.entry("pods placed").or_default() += 1;
        let Some((evicted, _)) = first("evicted") else { continue };
        assert!(!["unmanaged", "scratch"].contains(&kind), "{name} was evicted without consent");
        assert!(
            had(&pod["node"], *evicted, &|it| !is_welcome(it)),
            "{name} was no stranger at {evicted}"
        );
        let told = first("told").map(|(at, _)| *at);
        assert!(
            told.is_some_and(|told| evicted - told >= NOTICE - SKEW / 4.0),
            "{name} was told at {told:?}, and evicted at {evicted}"
        );
        *tally.entry("evictions").or_default() += 1;
    }
    assert!(tally.contains_key("evictions"));
    for totals in items(&usage["reservations"]) {
        check_hours(totals, held.get(text(&totals["name"])).copied().unwrap_or(0.0), 0.0);
    }
    check_ledger(items(&ledger["rows"]), &held, ledger_lag);
    tenants::judge(&site, &mut tally);
    println!("{tally:?}");
    replicas.iter().for_each(|it| assert!(!it.logs().contains("panicked")));
    site.ok("release --all");
    assert!(
        site.list("nodes", "").iter().all(|it| holders(it) == json!({"labels": [], "taints": []}))
    );
}
