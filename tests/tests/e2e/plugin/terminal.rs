//! What happens only on a terminal.

use reserve_tests::Terminal;

use super::*;

#[test]
fn drain_shows_its_plan_and_evicts_only_after_a_yes() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    site.run([managed("team-b", "web").on("n1")]);
    // Enter alone and Ctrl-D both mean no.
    for (keys, code, left) in [("\n", 1, 1), ("no\n", 1, 1), ("\u{4}", 1, 1), ("Y\n", 0, 0)] {
        let mut terminal = Terminal::run(site.reserve_command("drain r"));
        terminal.await_text("Evict 1 pod? [y/N]");
        terminal.type_in(keys);
        let (exited, shown) = terminal.finish();
        assert!(shown.split("[y/N]").next().unwrap().contains("web"), "{shown}");
        assert_eq!((exited, site.pods("team-b").len()), (code, left), "{keys:?}: {shown}");
    }
}

#[test]
fn wait_redraws_a_line_for_each_node_in_place() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("cordon r --nodes n1,n2");
    site.run(
        [("a", "n1"), ("b", "n1"), ("c", "n2")]
            .map(|(name, node)| managed("team-b", name).on(node)),
    );
    let terminal = Terminal::run(site.reserve_command("wait r --timeout 2m"));
    terminal.await_text("n1: 2 blocking pods");
    terminal.await_text("n2: 1 blocking pod");
    for (pod, then) in [("a", "n1: 1 blocking pod"), ("b", "node/n1 is empty"), ("c", "handover r")]
    {
        site.delete("pod", &format!("team-b/{pod}"));
        terminal.await_text(then);
    }
    let (code, shown) = terminal.finish();
    assert_eq!(code, 0, "{shown}");
    assert!(shown.contains("\u{1b}[2K"), "no line was erased: {shown:?}");
}
