//! Completion, help, and input as admins save it.

use reserve_tests::{Cluster, Outcome, json, objects::*, product};

#[test]
fn kubectl_completes_verbs_flags_and_live_names() {
    let cluster = Cluster::shared();
    ["wrk-1", "wrk-2", "other"].into_iter().for_each(|name| _ = cluster.add_node(node(name)));
    cluster.reserve("cordon move --nodes wrk-1").expect(0);
    let path = std::env::join_paths([product::plugin().parent().unwrap()]).unwrap();
    let complete = |words: &[&str]| -> Vec<String> {
        let output = Outcome::of(
            cluster.kubectl_command("__complete reserve").args(words).env("PATH", &path),
        )
        .expect(0)
        .stdout;
        output.lines().map(|line| line.split('\t').next().unwrap().to_string()).collect()
    };
    assert_eq!(complete(&["bl"]), ["blockers", ":4"]);
    assert_eq!(complete(&["status", ""]), ["move", ":4"]);
    assert_eq!(complete(&["drain", "move", "--del"]), ["--delete-emptydir-data", ":4"]);
    assert_eq!(complete(&["rank", "--nodes", "other,w"]), ["other,wrk-1", "other,wrk-2", ":4"]);
    assert_eq!(complete(&["rank", "--nodes=o"]), ["other", ":4"]);
    assert_eq!(complete(&["taint", "x", "--for", "dask"]), ["dask-worker", "dask-scheduler", ":4"]);
    assert_eq!(complete(&["status", "-o", "m"]), ["markdown", ":4"]);
    assert_eq!(complete(&["explain", "-f", ""]), [":0"]);

    reserve_tests::eventually("the schema to be published", || {
        cluster.kubectl("explain nres.spec.admit.placement").mentions("run nowhere else")
    });
    assert_eq!(
        cluster.reserve("version -o json").expect(0).json()["plugin"],
        env!("CARGO_PKG_VERSION")
    );
    cluster.reserve("taint").expect(2).says("Usage: kubectl reserve taint");
}

#[test]
fn a_node_list_is_read_however_it_was_saved() {
    let cluster = Cluster::shared();
    ["wrk-1", "wrk-2", "other"].into_iter().for_each(|name| _ = cluster.add_node(node(name)));
    for format in ["", "-o wide", "--no-headers", "--show-labels", "-o name", "-o json", "-o yaml"]
    {
        let text = cluster.kubectl(&format!("get nodes wrk-1 wrk-2 {format}")).expect(0).stdout;
        let powershell: Vec<u8> = format!("\u{feff}{}", text.replace('\n', "\r\n"))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in [text.into_bytes(), powershell] {
            let file = cluster.sandbox().write("nodes.txt", bytes);
            assert_eq!(
                cluster
                    .reserve(&format!("rank -o name --nodes-from '{}'", file.display()))
                    .expect(0)
                    .stdout,
                "node/wrk-1\nnode/wrk-2\n",
                "{format}"
            );
        }
    }
    cluster.reserve("cordon c --nodes-from -").expect(1).says("the list of nodes is empty");
    cluster.reserve("cordon c --nodes wrk-[1-999999999]").expect(1).says("more than 5000 nodes");
}

#[test]
fn a_time_without_a_zone_is_local_and_is_echoed() {
    let cluster = Cluster::shared();
    ["n1", "n2"].into_iter().for_each(|name| _ = cluster.add_node(node(name)));
    let mut command =
        cluster.reserve_command("cordon c --nodes n1 --empty-by 2090-02-01 --dry-run -o json");
    let outcome =
        Outcome::of(command.env("TZ", "EST5")).expect(0).says("2090-02-01 00:00 EST (UTC-05:00)");
    assert_eq!(outcome.json()["spec"]["emptyBy"], json!("2090-02-01T05:00:00Z"));
}
