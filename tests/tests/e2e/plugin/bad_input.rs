//! A mistake gets one clear error, and changes nothing.

use reserve_tests::{Action, Proxy, json};

use super::*;

#[test]
fn a_mistake_is_named_with_its_remedy() {
    let site = Site::with_nodes(&["wrk-1", "wrk-2"]);
    site.ok("cordon repair --nodes wrk-2");
    for (line, words) in [
        ("cordon r --nodes wrk-1,wkr-2", &["wkr-2", "nearest", "wrk-2"][..]),
        ("cordon r --nodes wrk-[2-1]", &["2-1"]),
        ("cordon r --nodes ''", &["node"]),
        ("cordon r", &["--nodes"]),
        ("cordon Big_Name --nodes wrk-1", &["Big_Name", "lower-case"]),
        ("cordon r -l ''", &["selector", "empty"]),
        ("cordon r -l 'a in (b'", &["selector", "a in (b"]),
        ("cordon r --nodes wrk-1 --accept-risk All", &["All", "LastNode"]),
        ("cordon r --nodes wrk-1 --empty-by soon", &["--empty-by", "soon"]),
        ("cordon r --nodes-from no-such-file", &["no-such-file"]),
        ("taint r --nodes wrk-1", &["-n NAMESPACE", "-A"]),
        ("taint r --nodes wrk-1 -n 'Team A'", &["Team A"]),
        ("taint r --nodes wrk-1 -A --taint k=v", &["k=v", "NoSchedule"]),
        ("taint r --nodes wrk-1 -A --taint k=v:NoExecute", &["NoExecute", "NoSchedule"]),
        ("taint r --nodes wrk-1 -A --taint 'a b=v:NoSchedule'", &["a b"]),
        ("taint r --nodes wrk-1 -A --for spark-exec", &["spark-exec", "spark-executor"]),
        ("taint r --nodes wrk-1 -A --pod-selector ''", &["selector", "empty"]),
        ("taint r --nodes wrk-1 -A --start +2h --end +1h", &["end", "start"]),
        ("release repiar", &["repiar", "repair"]),
        ("status repiar", &["repiar", "repair"]),
        ("blockers wrk-1", &["--nodes wrk-1"]),
        ("drain repair --nodes wrk-1 --yes", &["does not have wrk-1"]),
        ("status --context nowhere", &["nowhere"]),
        ("cordon r --nodes wrk-1 --token wrong", &["Log in again"]),
    ] {
        site.refuses(line, words);
    }
    for line in [
        "cordon",
        "release",
        "cordon r --nodes wrk-1 -l a=b",
        "taint r --close -A",
        "status -o xml",
    ] {
        site.reserve(line).expect(2);
    }
}

#[test]
fn a_cluster_that_does_not_answer_is_named() {
    let site = Site::with_nodes(&["n1"]);
    let proxy = Proxy::start(&site, |_| Action::DropBefore);
    for line in ["cordon r --nodes n1", "blockers --nodes n1", "status"] {
        let outcome = proxy.reserve(line).expect(1).says("cannot reach").says(&proxy.url());
        assert_eq!((outcome.stdout.as_str(), outcome.stderr.matches("error:").count()), ("", 1));
    }
}

#[test]
fn a_missing_permission_is_named_before_anything_is_written() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon held --nodes n2");
    let read = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]});
    let write = |resource| json!({"apiGroups": ["*"], "resources": [resource], "verbs": ["*"]});
    site.grant("objects-only", json!([read, write("nodereservations")]));
    site.grant("nodes-only", json!([read, write("nodes")]));
    for line in ["cordon r --nodes n1", "release held", "release held --remove-adopted"] {
        site.refuses(&format!("{line} --as nobody"), &["cannot list", "RBAC"]);
        site.refuses(&format!("{line} --as objects-only"), &["patch nodes", "RBAC"]);
        site.refuses(&format!("{line} --as nodes-only"), &["nodereservations", "RBAC"]);
    }
}
