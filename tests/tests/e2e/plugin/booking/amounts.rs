use super::{super::timed::messages::Receiver, *};
use reserve_tests::Sandbox;

#[test]
fn the_earliest_start_waits_for_other_bookings_and_closures_and_stays_where_it_is() {
    let site = controlled(5);
    let (hour, now) = (seconds(3600), in_seconds(0));
    site.ok(&format!("taint a --nodes g1,g2 -n a --end {}", now + hour * 5));
    site.ok(&format!(
        "cordon works --nodes g3,g4 --start {} --duration 1h --accept-risk Reopens",
        now + hour * 30
    ));
    let line = "taint job -l pool=gpu --gpus 15 -n lab --start earliest --duration 3d";
    let booked = site.report(line, 0);
    assert_eq!(
        (time(&booked["spec"]["startTime"]), items(&booked["spec"]["nodes"]["names"]).len()),
        (now + hour * 31, 4)
    );
    assert_eq!(site.report(line, 0)["action"], "unchanged");
    let small =
        site.report("taint small -l pool=gpu --count 2 -n lab --start earliest --duration 2h", 0);
    assert!(time(&small["spec"]["startTime"]) < now + hour);
    site.refuses(
        "taint huge -l pool=gpu --gpus 21 -n lab --start earliest --duration 1h",
        &["at no time", "--gpus 21"],
    );
    site.refuses("taint job --gpus 8 -l pool=gpu", &["already has 16 GPUs", "never drops"]);
    site.refuses("taint odd --nodes g1 --count 1 --replace-failed -n x", &["-l SELECTOR"]);
    site.assert_not_overbooked();
}

#[test]
fn a_failed_member_is_replaced_and_a_running_one_never_moves() {
    let (receiver, files) = (Receiver::default(), Sandbox::new());
    let (_server, options) = receiver.start(&files);
    receiver.answer(Some(200));
    let site = Controlled::start(pool(5), options);
    let fail = |name: &str, minutes: i64| {
        let ready = json!({"type": "Ready", "status": "Unknown", "lastTransitionTime": in_seconds(-60 * minutes)});
        site.patch_status("node", name, json!({"conditions": [ready]}));
    };
    site.ok("taint other --nodes g3 -n other --start +1h --duration 1h");
    site.ok("taint run -l pool=gpu --gpus 8 -n lab --duration 1d --replace-failed");
    assert_eq!(
        site.spec("run")["nodes"],
        json!({"selector": {"matchLabels": {"pool": "gpu"}}, "gpus": 8})
    );
    assert_eq!(site.members("run"), ["g1", "g2"]);
    eventually("the webhook to admit", || {
        site.dry_run(pod("lab", "p")).body.to_string().contains("held.nodereserve.dev/run")
    });
    site.run([pod("lab", "training").on("g1")]);

    fail("g1", 1);
    fail("g2", 6);
    eventually("g2 to be replaced", || {
        site.members("run") == ["g1", "g4"]
            && site.holders("g2").is_empty()
            && site.holders("g4") == ["run"]
    });
    site.announces("run", "MemberReplaced", "took g4, and let go of g2 (it is not Ready)");
    assert_eq!(
        site.get("nres", "run")["metadata"]["annotations"]["nodereserve.dev/members"],
        "g1,g4"
    );

    site.patch_status("node", "g1", json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    site.kubectl("cordon g1").expect(0);
    eventually("g5 to be added", || site.members("run") == ["g1", "g4", "g5"]);
    site.delete("pod", "lab/training");
    eventually("g1 to be let go", || site.members("run") == ["g4", "g5"]);
    site.delete("node", "g5");
    assert!(text(&site.reaches("run", "Ready", "Short")["message"]).contains("4 GPUs short"));
    site.reserve("status run").says("lacks nodes");
    for kind in ["MemberReplaced", "Short"] {
        eventually(kind, || receiver.answered(Some(200), kind).pop());
    }
    site.refuses("release run --nodes g4", &["would take other nodes"]);
    site.ok("taint run --gpus 4");
    eventually("the amount to be met", || site.members("run") == ["g4"]);

    site.ok("release --all");
    site.kubectl("uncordon g1").expect(0);
    site.ok(
        "taint class -l pool=gpu --count 1 -n class --start +6s --duration 1h --replace-failed",
    );
    assert_eq!(site.members("class"), ["g1"]);
    site.run([pod("guests", "settled").on("g1")]);
    site.reaches("class", "Vacated", "Vacated");
    assert_eq!((site.members("class"), site.holders("g1")), (vec!["g3".to_string()], vec![]));
}

#[test]
fn nothing_is_overbooked_by_admins_at_once_by_apply_or_by_a_restore() {
    let site = controlled(6);
    let book =
        |name: &str| format!("taint {name} -l pool=gpu --count 2 -n x --start +2d --duration 1d");
    let admins = ["a", "b", "c", "d"].map(|name| {
        site.reserve_command(&(book(name) + if name < "c" { " --replace-failed" } else { "" }))
            .spawn()
            .unwrap()
    });
    let mut codes = admins.map(|admin| Outcome::wait(admin).code);
    codes.sort();
    assert_eq!(codes, [0, 0, 0, 1]);
    site.assert_not_overbooked();

    site.ok("release --all");
    site.ok(&(book("kept") + " --replace-failed"));
    let (start, end, admit) =
        (in_seconds(49 * 3600), in_seconds(50 * 3600), json!([{"namespaces": ["x"]}]));
    let spec = |nodes: Value| json!({"mode": "Dedicated", "admit": admit, "nodes": nodes, "startTime": start, "endTime": end});
    site.create(object("loser", spec(json!({"names": ["g1"]}))));
    assert!(
        text(&site.reaches("loser", "Accepted", "Conflict")["message"])
            .contains("the older reservation kept")
    );
    site.reaches("kept", "Accepted", "Accepted");
    site.reserve("sync").expect(3).says("loser is not accepted");
    site.reserve("doctor").says("loser is not accepted");
    site.delete("nres", "loser");
    for name in ["one", "two", "three"] {
        site.create(object(
            name,
            spec(json!({"selector": {"matchLabels": {"pool": "gpu"}}, "count": 2})),
        ));
    }
    let all = || ["kept", "one", "two", "three"].map(|name| site.members(name));
    eventually("the pool to be shared out", || all().concat().len() == 6);
    site.assert_not_overbooked();

    let (before, mut site) = (all(), site);
    let saved = site.sandbox().write("saved.yaml", site.ok("export").stdout);
    site.webhook.kill();
    site.kubectl("delete nres --all").expect(0);
    for said in ["created", "unchanged"] {
        assert_eq!(
            site.kubectl(&format!("apply -f {}", saved.display()))
                .expect(0)
                .stdout
                .matches(said)
                .count(),
            4
        );
    }
    site.reserve("sync --dry-run").expect(3).never_says("took");
    site.reserve("sync").says("short");
    assert_eq!(["kept", "one", "two", "three"].map(|name| site.members(name)), before);
}
