//! What the controller records, through releases, outages and upgrades.

use super::*;
use std::ops::RangeInclusive;

/// The times between which `work` was done.
fn timed<T>(work: impl FnOnce() -> T) -> (T, RangeInclusive<Timestamp>) {
    let before = Timestamp::now();
    (work(), before..=Timestamp::now())
}

/// Asserts that `counted` is within 1% of `gpus` from one moment until another.
#[track_caller]
fn assert_within_a_percent(
    counted: f64,
    gpus: f64,
    from: &RangeInclusive<Timestamp>,
    until: &RangeInclusive<Timestamp>,
) {
    let least = gpus * until.start().duration_since(*from.end()).as_secs_f64();
    let most = gpus * until.end().duration_since(*from.start()).as_secs_f64();
    println!("counted {counted:.1} GPU-seconds, and recorded {least:.1} to {most:.1}");
    assert!((least * 0.99..=most * 1.01).contains(&counted), "{counted} for {least} to {most}");
}

fn await_records(site: &Site, count: usize, open: usize) {
    eventually(&format!("{count} records, of which {open} are open"), || {
        let records = site.list("usagerecords", "");
        let is_open = |record: &&Value| !items(&record["spec"]["usage"]["rates"]).is_empty();
        records.len() >= count && records.iter().filter(is_open).count() == open
    });
    eventually("the leader's note on the ledger", || {
        let lease = site.get("lease", "nodereserve/reserve-controller");
        lease["metadata"]["annotations"]["nodereserve.dev/ledger"].is_string()
    });
}

#[test]
fn the_ledger_is_the_tests_own_record_across_a_new_leader_a_release_and_a_deletion() {
    let nodes = [gpu_node("g1", "A100"), gpu_node("g2", "H100"), gpu_node("g3", "A100")];
    let mut site = Controlled::start(Site::of(nodes), Webhook::options());
    let second = Webhook::options().unregistered().args("--identity second").start(&site);
    site.ok("taint train --nodes g1,g2 -n lab --account physics");
    site.ok("taint class --nodes g3 -n course");
    await_records(&site, 2, 2);
    site.run([pod("lab", "work").gpus(3).on("g1")]);
    eventually("the pod to be counted", || {
        site.get("nres", "train")["status"]["usage"]["gpus"]["used"].as_f64() == Some(3.0)
    });
    let read = |flags: &str, part| site.gpu_seconds(&format!("--by model {flags}"), part);
    let (physics_before, physics_read) = timed(|| read("--account physics", "reserved"));
    let (used_before, used_read) = timed(|| read("--account physics", "used"));
    let (course_before, course_read) = timed(|| read("--account course", "reserved"));

    sleep_until(Timestamp::now() + seconds(8));
    site.webhook.terminate();
    eventually("a new leader", || second.metric("reserve_leader", &[]) == 1.0);
    sleep_until(Timestamp::now() + seconds(12));
    let (_, released) = timed(|| site.ok("release train"));
    let (_, deleted) = timed(|| site.delete("nres", "class"));
    await_records(&site, 2, 0);

    let read = |flags: &str, part| site.gpu_seconds(&format!("--by model {flags}"), part);
    let physics = read("--account physics", "reserved") - physics_before;
    assert_within_a_percent(physics, 16.0, &physics_read, &released);
    let course = read("--account course", "reserved") - course_before;
    assert_within_a_percent(course, 8.0, &course_read, &deleted);
    let unwatched = read("--account physics", "unknown") / 16.0;
    assert!(unwatched > 0.0, "the change of leader was watched by nobody");
    let used = read("--account physics", "used") - used_before;
    assert_within_a_percent(used + 3.0 * unwatched, 3.0, &used_read, &released);

    let report = site.report("usage --by account,model", 0);
    assert_eq!(column(&report["rows"], "account"), ["course", "physics", "physics"]);
    assert_eq!(column(&report["rows"], "model"), ["A100", "A100", "H100"]);
    assert_eq!(report["cutShort"], json!([]));
}

#[test]
fn a_new_account_counts_from_then_on_and_an_unseen_deletion_until_it_was_last_watched() {
    let mut site = Controlled::start(Site::of([gpu_node("g1", "A100")]), Webhook::options());
    site.ok("taint train --nodes g1 -n lab");
    await_records(&site, 1, 1);
    let version = || site.list("usagerecords", "")[0]["metadata"]["resourceVersion"].clone();
    let first = version();
    site.ok("taint train --account physics").says("account: none -> physics");
    let reserved = |site: &Site, account| {
        site.gpu_seconds(&format!("--by day --account {account}"), "reserved")
    };
    eventually("time on the new account", || reserved(&site, "physics") > 16.0);
    assert_eq!(version(), first, "a record is written at most once a minute");
    let before_the_change = reserved(&site, "lab");

    // A new leader writes its records at once.
    site.webhook.restart();
    eventually("the record to have both accounts", || {
        site.list("usagerecords", "")[0]["spec"]["usage"]["account"] == "physics"
    });
    sleep_until(Timestamp::now() + seconds(3));
    site.webhook.kill();
    let watched = reserved(&site, "physics");
    sleep_until(Timestamp::now() + seconds(3));
    site.delete("nres", "train");
    let unseen = reserved(&site, "physics");
    assert!((watched - 8.0 * 2.5..=watched).contains(&unseen), "{unseen} for {watched}");

    site.webhook.restart();
    await_records(&site, 1, 0);
    assert_eq!((reserved(&site, "lab"), reserved(&site, "physics")), (before_the_change, unseen));
    site.ok("usage --by reservation").says("charged only until last watched: train");
}

#[test]
fn totals_from_before_the_ledger_come_through_whole_and_have_no_day() {
    let site = Site::on(Box::new(Cluster::start()), [gpu_node("n3", "A100")]);
    let crd: Value = serde_saphyr::from_str(include_str!("../../../../stored/crd-2.yaml")).unwrap();
    site.apply(crd);
    let samples: Value =
        serde_json::from_str(include_str!("../../../../stored/reservations-2.json")).unwrap();
    site.create(samples[0].clone());
    site.patch_status("nres", "class", samples[0]["status"].clone());
    let unknown = site.reserve("usage --month 2026-01").expect(4).says("no CRD for UsageRecords");
    assert_eq!(unknown.stdout, "");

    let mut site = Controlled::start(site, Webhook::options());
    await_records(&site, 1, 0);
    site.webhook.restart();
    eventually("a leader", || site.webhook.metric("reserve_leader", &[]) == 1.0);
    site.ok("release class");
    let rows = site.report("usage --by account,day", 0)["rows"].take();
    assert_eq!(
        (items(&rows).len(), &rows[0]["account"], &rows[0]["day"]),
        (1, &json!("class"), &Value::Null)
    );
    for (seconds, hours) in [("gpuSeconds", "gpuHours"), ("cpuSeconds", "cpuHours")] {
        for (part, stored) in samples[0]["status"]["usage"][seconds].as_object().unwrap() {
            let difference =
                rows[0][hours][part].as_f64().unwrap() * 3600.0 - stored.as_f64().unwrap();
            assert!(difference.abs() < 1e-6, "{hours} {part}: {rows}");
        }
    }
    site.ok("usage --month 2026-01").says("The ledger has no days before").never_says("class");
}

#[test]
fn old_records_are_removed_and_a_ledger_that_cannot_be_written_is_reported() {
    let mut site = Controlled::start(
        Site::of([gpu_node("g1", "A100")]),
        Webhook::options().args("--ledger-keep-days 30"),
    );
    stored_records().into_iter().for_each(|record| _ = site.create(record));
    site.ok("taint train --nodes g1 -n lab");
    site.webhook.restart();
    eventually("only the new record to stay", || {
        let records = site.list("usagerecords", "");
        !records.is_empty() && records.iter().all(|it| it["spec"]["reservation"] == "train")
    });

    let mut role = site.get("clusterrole", "reserve-webhook");
    role["rules"]
        .as_array_mut()
        .unwrap()
        .retain(|rule| rule["resources"] != json!(["usagerecords"]));
    site.merge_patch("clusterrole", "reserve-webhook", json!({"rules": role["rules"]}));
    site.ok("release train");
    eventually("the fault to be known", || {
        site.reserve("status").mentions("The ledger cannot be kept")
    });
    site.reserve("usage --by account").expect(4).says("could not record");
}
