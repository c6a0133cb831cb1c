//! `rank` and `--count`.

use reserve_tests::{json, objects::node};

use super::*;

#[test]
fn rank_puts_the_least_disruptive_first_and_unknown_nodes_last() {
    let names =
        ["a-protected", "b-work", "c-gpu", "d-data", "e-cpu", "f-memory", "g-idle", "h-idle"];
    let site = Site::of(names.map(|name| node(name).gpus(4).label("pool", "a")));
    site.add_node(node("0-down").not_ready().label("pool", "a"));
    site.add_node(node("0-no-cpu").cpu("0").label("pool", "a"));
    let init = json!([{"name": "init", "image": "x", "resources": {"requests": {"cpu": "8"}}}]);
    site.run([
        managed("class", "lab").on("a-protected"),
        notebook("team-a", "nb", "ann").on("b-work"),
        managed("team-a", "train").gpus(4).on("c-gpu"),
        managed("team-a", "cache").empty_dir("tmp", "/tmp").on("d-data"),
        managed("team-a", "cpu")
            .requests("1", "1Gi")
            .spec(json!({"initContainers": init}))
            .on("e-cpu"),
        managed("team-a", "memory").requests("2", "99Gi").on("f-memory"),
    ]);
    let nodes = &site.report("rank -l pool=a --protect class", 4)["nodes"];
    assert_eq!(
        column(nodes, "name").join(" "),
        "g-idle h-idle f-memory e-cpu d-data c-gpu b-work a-protected 0-down 0-no-cpu"
    );
    assert_eq!(named(nodes, "e-cpu")["cpuMillicores"], 8000);
    assert!(text(&named(nodes, "0-down")["reasons"][0]).contains("not Ready"));
    assert!(text(&named(nodes, "0-no-cpu")["reasons"][0]).contains("no CPU"));
    assert_eq!(site.ok("rank --nodes c-gpu,h-idle -o name").stdout, "node/h-idle\nnode/c-gpu\n");
}

#[test]
fn count_skips_what_it_cannot_take_and_keeps_its_members() {
    let nodes =
        [node("a").not_ready(), node("b").cordoned(), node("c"), node("d"), node("e"), node("f")];
    let site = Site::of(nodes.map(|node| node.label("pool", "a")));
    site.ok("taint other --nodes c -A");
    site.run([
        managed("team-b", "web").requests("1", "1Gi").on("d"),
        notebook("team-b", "nb", "ann").on("e"),
    ]);
    site.refuses(
        "taint r -l pool=a -n team-a --count 4",
        &["only 3", "not Ready", "already closed", "dedicated to other"],
    );
    site.ok("taint r -l pool=a -n team-a --count 1");
    assert_eq!(site.spec("r")["nodes"], json!({"names": ["f"]}));

    site.run([notebook("team-b", "late", "bob").empty_dir("tmp", "/tmp").on("f")]);
    assert_eq!(site.report("taint r -l pool=a --count 1", 0)["action"], "unchanged");
    site.ok("taint r -l pool=a --count 2");
    assert_eq!(site.spec("r")["nodes"], json!({"names": ["f", "d"]}));
    site.refuses("taint r -l pool=a --count 1", &["never drops", "release"]);
}

#[test]
fn nodes_come_from_a_file_and_a_closing_selector_is_fixed_as_names() {
    let site = Site::of(["n1", "n2", "n3"].map(|name| node(name).label("pool", "a")));
    let file = site.sandbox().write("nodes.txt", site.kubectl("get nodes n1 n3 -o name").stdout);
    site.ok(&format!("cordon a --nodes-from {}", file.display()));
    assert_eq!(site.spec("a")["nodes"], json!({"names": ["n1", "n3"]}));
    site.ok("taint b --close -l pool=a");
    assert_eq!(site.spec("b")["nodes"], json!({"names": ["n1", "n2", "n3"]}));
}
