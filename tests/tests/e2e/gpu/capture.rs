//! `verify --smi-xml`.

use reserve_tests::{Kubectl, Outcome, Sandbox, Value};

use super::{PROBE, busy, cluster_with, judged, listed, report};

/// With a kubeconfig that does not exist.
fn verify(content: impl AsRef<[u8]>, flags: &str) -> Outcome {
    let sandbox = Sandbox::new();
    let path = sandbox.write("saved.xml", content);
    Kubectl::new(sandbox.folder().join("none"))
        .reserve(&format!("verify --smi-xml {} -o json {flags}", path.display()))
}

#[test]
fn a_capture_gets_each_verdict_without_a_cluster() {
    for (xml, flags, code, verdict, reason) in [
        (report(1, ""), "", 0, "clear", "open handles and allocations were not checked"),
        (report(900, &listed(7)), "", 3, "busy", "1 process"),
        (report(300, ""), "", 4, "unknown", "300 MiB in use"),
        (report(300, ""), "--idle-memory 1Gi", 0, "clear", "idle is under 1024"),
        (report(1, "").replace("</nvidia_smi_log>", ""), "", 4, "unknown", "cut off"),
        (String::new(), "", 4, "unknown", "printed nothing"),
        ("\0\0\0".into(), "", 4, "unknown", "in place of a report"),
        (report(1, "") + &" ".repeat(8 << 20), "", 4, "unknown", "limit of 8 MiB"),
    ] {
        judged(
            &verify(xml, flags).expect(code).never_says("hunter2"),
            "saved.xml",
            verdict,
            reason,
        );
    }
    verify(report(0, ""), "--idle-memory 0").expect(1).says("at least 1Mi");
}

#[test]
fn a_captured_process_is_found_whatever_bytes_its_name_holds() {
    let xml = report(900, &listed(4242));
    let (before, after) = xml.split_once("python").unwrap();
    for name in [&b"\xff\xfe"[..], b"a\x01b", b"a\0b", b"\x1b[31ma", b"a&b<c"] {
        let outcome = verify([before.as_bytes(), name, after.as_bytes()].concat(), "");
        let node =
            judged(&outcome.expect(3).never_says("hunter2"), "saved.xml", "busy", "1 process");
        assert_eq!(node["processes"][0]["pid"], 4242);
    }
}

#[test]
fn a_capture_and_a_node_give_the_same_json() {
    let cluster = cluster_with(&["n1"]);
    cluster.kubelet().set_logs("n1", &busy());
    let anonymous = |outcome: Outcome| {
        let mut report = outcome.expect(3).json();
        for field in ["name", "route"] {
            report["nodes"][0][field] = Value::Null;
        }
        report
    };
    assert_eq!(
        anonymous(verify(report(900, &listed(7)), "")),
        anonymous(cluster.reserve(&format!("verify --nodes n1 {PROBE} -o json")))
    );
}
