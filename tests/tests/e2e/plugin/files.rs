//! Files of odd shapes and sizes, read under a cap on memory.

use std::process::Command;

use reserve_tests::{Outcome, Sandbox, product};

use super::{Site, column};

const POD: &str = r#""kind":"Pod","metadata":{"name":"p","namespace":"a"}"#;

/// Runs `line` with the file last, in 256 MiB of data.
fn capped(mut shell: Command, line: &str, content: &str) -> Outcome {
    let sandbox = Sandbox::new();
    let script = format!(r#"ulimit -d 262144; exec "$0" {line} "$1""#);
    Outcome::of(
        shell.args(["-c", &script]).arg(product::plugin()).arg(sandbox.write("file", content)),
    )
}

fn blockers(content: &str) -> Outcome {
    capped(Command::new("sh"), "blockers -o json --from", content)
}

fn many(entry: &str, count: usize) -> String {
    vec![entry; count].join(",")
}

#[test]
fn one_huge_object_is_read_in_proportion_to_its_size() {
    let json =
        format!(r#"{{{POD},"spec":{{"nodeName":"n1","x":[{}]}}}}"#, many(r#"{"a":0}"#, 450_000));
    assert_eq!(column(&blockers(&json).expect(3).json()["nodes"], "name"), ["n1"]);
}

#[test]
fn yaml_is_read_without_a_tree_of_it() {
    let nested = format!("- {}0{}\n", "{a: ".repeat(50), "}".repeat(50));
    let yaml = format!("kind: Pod\nspec: {{nodeName: n1}}\nx:\n{}", nested.repeat(8_000));
    assert_eq!(column(&blockers(&yaml).expect(3).json()["nodes"], "name"), ["n1"]);
}

#[test]
fn json_that_is_cut_short_is_refused_with_the_place() {
    let json = format!("{{{POD},\n\"x\":[{}", many(r#"{"a":0}"#, 450_000));
    blockers(&json).expect(1).says("cut short").says("line 2 column 3600004");
}

#[test]
fn a_flood_of_empty_entries_is_refused_with_a_remedy() {
    for (json, why) in [
        (
            format!(r#"{{{POD},"spec":{{"containers":[{}]}}}}"#, many("{}", 2_000_000)),
            "limit on memory",
        ),
        (format!(r#"{{"kind":"PodList","items":[{}]}}"#, many("{}", 400_000)), "limit on memory"),
        (format!(r#"{{"kind":"PodList","items":[{}]}}"#, many("{}", 2_100_000)), "1000000 objects"),
    ] {
        blockers(&json).expect(1).says(why).says("save only what is needed");
    }
}

#[test]
fn explain_builds_only_workloads_and_only_so_much_of_them() {
    let site = Site::with_nodes(&[]);
    let explain = |json: String| capped(site.command("sh"), "explain -o json -f", &json);
    let (bulk, template) = (many(r#"{"a":0}"#, 450_000), r#""spec":{"containers":[]}"#);
    let beside = explain(format!(r#"{{"kind":"Gadget","x":[{bulk}]}} {{{POD},{template}}}"#));
    assert_eq!(column(&beside.expect(0).json()["pods"], "subject"), ["Pod a/p"]);
    explain(format!(r#"{{{POD},{template},"x":[{bulk}]}}"#)).expect(1).says("limit on memory");
    let (key, templates) = ("k".repeat(100_000), many(&format!("{{{template}}}"), 5_000));
    explain(format!(r#"{{"kind":"Gadget","{key}":[{templates}]}}"#))
        .expect(1)
        .says("limit on memory");
}

#[test]
fn a_node_list_on_one_very_long_line_is_refused_for_its_length() {
    let site = Site::with_nodes(&[]);
    capped(site.command("sh"), "rank --nodes-from", &"a,".repeat(9_000_000))
        .expect(1)
        .says("more than 5000 nodes");
}

#[test]
fn nodes_come_from_a_spreadsheet_and_a_flag_together() {
    let site = Site::with_nodes(&["n1", "n2", "n3"]);
    let sheet = "sep=;\r\nGPU nodes;\r\nNotes;Node Name\r\n\"old;\nsee open\";n1\r\n;\r\n;n2\r\n";
    let file = site.sandbox().write("nodes.csv", sheet);
    let ranked = site.ok(&format!("rank -o name --nodes n2,n3 --nodes-from {}", file.display()));
    assert_eq!(ranked.stdout, "node/n1\nnode/n2\nnode/n3\n");
    let file = site.sandbox().write("nodes.csv", "Name,Hostname\nAda,n1\n");
    site.refuses(
        &format!("cordon r --nodes-from {}", file.display()),
        &["nodes.csv", "several columns"],
    );
}
