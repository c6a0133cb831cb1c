//! Running `taint` or `cordon` again.

use reserve_tests::json;

use super::*;

#[test]
fn the_same_command_again_writes_nothing() {
    let site = Site::with_nodes(&["n1", "n2"]);
    for line in [
        "taint a --nodes n1 -n spark --for spark-executor --duration 3d --accept-risk NoController",
        "cordon b --nodes n1,n2 --count 1 --protect class --empty-by 2099-01-01T00:00:00Z",
    ] {
        assert_eq!(site.report(line, 0)["action"], "created");
        let before = site.versions();
        assert_eq!(site.report(line, 0)["action"], "unchanged");
        assert_eq!(site.versions(), before, "{line}");
    }
}

#[test]
fn omitted_flags_keep_their_values_nodes_add_and_the_change_is_printed() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("taint r --nodes n1 -n spark --for spark-executor --taint k=v:NoSchedule --placement require \
             --strangers warn --reason before --contact ops@example.org --protect class");
    let mut expected = site.spec("r");
    site.ok("taint r --nodes n2 --reason after").says("adds n2").says("before").says("after");
    expected["nodes"]["names"] = json!(["n1", "n2"]);
    expected["reason"] = json!("after");
    assert_eq!(site.spec("r"), expected);
    assert_eq!(site.taints("n2"), ["k=v:NoSchedule"]);
}

#[test]
fn a_new_taint_replaces_the_old_one_on_every_node() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("taint r --nodes n1 -A --taint k=v:NoSchedule");
    for taint in ["k=w:NoSchedule", "other=x:NoSchedule"] {
        site.ok(&format!("taint r --taint {taint}"));
        assert_eq!(site.taints("n1"), [taint]);
    }
}

#[test]
fn closing_by_taint_takes_the_place_of_our_cordon() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.ok("taint r --close");
    assert_eq!((site.taints("n1"), site.is_cordoned("n1")), (vec![CLOSED.into()], false));
    site.refuses("taint r -A", &["Closed", "mode cannot change"]);
}

#[test]
fn a_duration_counts_from_the_stored_start() {
    let site = Site::with_nodes(&["n1"]);
    let start = in_seconds(-3600);
    site.ok(&format!(
        "taint r --nodes n1 -A --start {start} --duration 2h --accept-risk NoController"
    ));
    site.ok("taint r --duration 5h");
    assert_eq!(site.spec("r")["endTime"], json!(start + SignedDuration::from_hours(5)));
    site.refuses("taint r --duration 10m", &["has passed", "release"]);
}

#[test]
fn a_reservation_that_starts_later_leaves_its_nodes_open_until_then() {
    let site = Site::with_nodes(&["n1"]);
    let before = site.marks();
    site.ok("taint r --nodes n1 -A --start +1d --duration 1d --accept-risk NoController");
    assert_eq!(site.marks(), before);
    assert_eq!(site.states("r", 0), ["n1 open"]);
    site.refuses("taint s --nodes n1 -A", &["Reservation r"]);
    site.ok("taint s --nodes n1 -A --duration 1h --accept-risk NoController");
    assert_eq!(site.holders("n1"), ["s"]);
}

#[test]
fn editing_or_releasing_what_gitops_tracks_is_warned_of() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    for (key, tool, line) in [
        ("kustomize.toolkit.fluxcd.io/name", "Flux", "cordon r --reason new"),
        ("argocd.argoproj.io/instance", "Argo CD", "release r"),
    ] {
        site.merge_patch("nres", "r", json!({"metadata": {"labels": {key: "site"}}}));
        site.ok(line).says(tool).says("source");
    }
}
