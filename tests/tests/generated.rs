//! Generated files are what their sources give. `RESERVE_REGENERATE=1` writes them anew.

use reserve_model::{booking, ledger, reservation::crd};
use reserve_tests::{Outcome, Value, product};
use std::{fs, process::Command};

fn check(file: &str, expected: &str) {
    let path = product::workspace().join(file);
    if std::env::var_os("RESERVE_REGENERATE").is_some() {
        fs::write(&path, expected).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == expected,
        "{file} has drifted: see Generated files in CONTRIBUTING.md"
    );
}

#[test]
fn the_crds_are_what_the_types_derive() {
    let header = "# Generated from the types in lib/model. CONTRIBUTING.md says how.\n";
    for crd in [crd::definition(), ledger::definition()].into_iter().chain(booking::definitions()) {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
        let text = serde_saphyr::to_string(&crd).unwrap();
        check(&format!("manifests/chart/crds/{plural}.yaml"), &format!("{header}{text}"));
    }
}

fn help(program: std::path::PathBuf, arguments: &[&str]) -> String {
    Outcome::of(Command::new(program).args(arguments).env_clear().env("COLUMNS", "100"))
        .expect(0)
        .stdout
}

#[test]
fn the_command_reference_is_what_the_help_says() {
    const CONNECTION: &str = "Connection (as in kubectl):\n";
    let section =
        |title: &str, text: &str| format!("\n## {title}\n\n```text\n{}\n```\n", text.trim_end());
    let overview = help(product::plugin(), &["--help"]);
    let mut page = "# Commands\n\nGenerated from the programs' help. [Reservations](reservations.md) has the rules for input and output.\n".to_string();
    page += &section("kubectl reserve", &overview);
    for verb in overview.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        let text = help(product::plugin(), &[verb, "-h"]);
        let (own, rest) = text.split_once(CONNECTION).unwrap();
        page += &section(verb, &format!("{own}{}", &rest[rest.find("Examples:").unwrap()..]));
    }
    let long = help(product::plugin(), &["version", "--help"]);
    let flags = long.split_once(CONNECTION).unwrap().1.split("Examples:").next().unwrap();
    page += &section(
        "Connection flags of every verb",
        &flags.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n"),
    );
    check(
        "docs/commands.md",
        &(page + &section("reserve-webhook", &help(product::webhook(), &["-h"]))),
    );
}

/// A row for each field below `schema`. A selector's and a protect rule's fields are not repeated.
fn rows(schema: &Value, path: &str, page: &mut String) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let (item, list) =
            if field["type"] == "array" { (&field["items"], "[]") } else { (field, "") };
        let mut kind = match item["enum"].as_array() {
            Some(values) => values
                .iter()
                .filter_map(Value::as_str)
                .map(|value| format!("`{value}`"))
                .collect::<Vec<_>>()
                .join(", "),
            None if item["format"] == "date-time" => "time".into(),
            None if name.ends_with("elector") => "label selector".into(),
            None => item["type"].as_str().unwrap().into(),
        };
        kind.extend(field["maxItems"].as_u64().map(|most| format!("; up to {most}")));
        kind.extend(
            schema["required"]
                .as_array()
                .filter(|required| required.contains(&name.as_str().into()))
                .map(|_| "; required"),
        );
        let path = format!("{path}{name}{list}");
        let meaning = field["description"]
            .as_str()
            .unwrap_or_else(|| panic!("{path} has no description"))
            .replace('\n', " ")
            .replace('*', "\\*");
        *page += &format!("| `{path}` | {kind} | {meaning} |\n");
        if !name.ends_with("elector")
            && !["protect", "lend", "cpuSeconds", "gpus", "cpus", "ledger"].contains(&name.as_str())
        {
            rows(item, &format!("{path}."), page);
        }
    }
}

#[test]
fn the_object_reference_is_what_the_schema_says() {
    let crd = crd::definition();
    let mut page = "# The NodeReservation object\n\nGenerated from its schema, which `kubectl explain nres` also shows. It is cluster-scoped, in \
        `nodereserve.dev/v1`, and named by a DNS label.\nA label selector has up to 16 `matchLabels` and 8 `matchExpressions` of 32 values, and may not \
        be empty. `manifests/examples` has whole objects.\n"
        .to_string();
    for part in ["spec", "status"] {
        page += &format!("\n## {part}\n\n| Field | Type | Meaning |\n|---|---|---|\n");
        rows(
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"][part],
            "",
            &mut page,
        );
    }
    check("docs/object.md", &page);
}
