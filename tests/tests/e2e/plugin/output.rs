//! What reaches a terminal, a ticket or a pipe.

use reserve_tests::json;

use super::*;

const HOSTILE: &str = "\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}31m\u{202e}\r\n# Big | ![x](//example.org/x) <img src=x> @all";

fn is_harmless(output: &str) -> bool {
    output.chars().all(|letter| letter == '\n' || !(letter.is_control() || letter == '\u{202e}'))
}

fn hostile_site() -> Site {
    let site = Site::with_nodes(&["n1"]);
    site.ok(&format!("cordon r --nodes n1 --reason '{HOSTILE}' --contact '{HOSTILE}'"));
    site.run([notebook("class", "nb", HOSTILE).on("n1")]);
    site
}

#[test]
fn text_from_the_cluster_cannot_drive_a_terminal() {
    let site = hostile_site();
    for line in [
        "status r",
        "blockers r",
        "notify r",
        "drain r --force --dry-run",
        "cordon r --reason new --dry-run",
    ] {
        for format in ["text", "wide", "json", "yaml"] {
            let outcome = site.reserve(&format!("{line} -o {format}"));
            assert!(matches!(outcome.code, 0 | 3), "{outcome}");
            assert!(is_harmless(&outcome.stdout) && is_harmless(&outcome.stderr), "{outcome:?}");
        }
    }
}

#[test]
fn json_and_yaml_carry_hostile_text_unchanged() {
    let site = hostile_site();
    for (line, pointer) in
        [("status r", "/reservations/0/spec/reason"), ("blockers r", "/nodes/0/pods/0/user")]
    {
        let json = site.reserve(&format!("{line} -o json")).json();
        let yaml: Value =
            serde_saphyr::from_str(&site.reserve(&format!("{line} -o yaml")).stdout).unwrap();
        for data in [json, yaml] {
            assert_eq!(data.pointer(pointer), Some(&json!(HOSTILE)), "{line}");
            assert!(data["apiVersion"].is_string() && data["kind"].is_string());
        }
    }
}

#[test]
fn text_from_the_cluster_cannot_format_a_ticket() {
    let site = hostile_site();
    for line in ["status r", "blockers r"] {
        let ticket = site.reserve(&format!("{line} -o markdown")).says("Big").stdout;
        assert!(is_harmless(&ticket), "{ticket:?}");
        for active in ["\n# Big", "Big |", "![x]", " <img", " @all"] {
            assert!(!ticket.contains(active), "{active:?} in {ticket}");
        }
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_keeps_the_exit_code() {
    let site = Site::with_nodes(&["n1"]);
    site.run([managed("team-b", "web").on("n1")]);
    let closed = || std::io::pipe().unwrap().1;
    for (line, code) in
        [("cordon r --nodes n1", 0), ("blockers r", 3), ("blockers r -o json", 3), ("--help", 0)]
    {
        Outcome::of(site.reserve_command(line).stdout(closed())).expect(code).never_says("error:");
    }
    Outcome::of(site.reserve_command("drain r --yes").stdout(closed()).stderr(closed())).expect(0);
    assert!(site.pods("team-b").is_empty());
}

#[test]
fn colour_is_for_terminals_and_never_for_data() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("cordon r --nodes n1");
    for (line, settings, coloured) in [
        ("status", &[][..], false),
        ("status", &["CLICOLOR_FORCE"], true),
        ("status", &["CLICOLOR_FORCE", "NO_COLOR"], false),
        ("status -o json", &["CLICOLOR_FORCE"], false),
        ("status -o markdown", &["CLICOLOR_FORCE"], false),
    ] {
        let mut command = site.reserve_command(line);
        command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
        let outcome = Outcome::of(command.envs(settings.iter().map(|name| (name, "1")))).expect(0);
        assert_eq!(outcome.stdout.contains('\u{1b}'), coloured, "{line} with {settings:?}");
    }
}
