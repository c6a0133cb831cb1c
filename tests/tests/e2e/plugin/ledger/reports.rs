//! `usage` by period and key, from the frozen records.

use super::*;
use reserve_model::ledger::Record;

fn site_with_records() -> Controlled {
    let options = Webhook::options().args("--time-zone Europe/Berlin --ledger-keep-days 65535");
    let site = Controlled::start(Site::with_nodes(&[]), options);
    for sample in stored_records() {
        let read: Record = serde_json::from_value(site.create(sample.clone())).unwrap();
        assert_eq!(
            (json!(read.spec), json!(read.spec.name())),
            (sample["spec"].clone(), sample["metadata"]["name"].clone())
        );
    }
    eventually("the controller's word on the ledger", || site.reserve("usage --by day").code == 0);
    site
}

#[test]
fn a_period_is_totalled_by_the_keys_that_are_asked_for_in_every_format() {
    let site = site_with_records();
    let march = site.report("usage --month 2026-03", 0);
    assert_eq!((&march["start"], &march["end"]), (&json!("2026-03-01"), &json!("2026-04-01")));
    assert_eq!(column(&march["rows"], "account"), ["=Département", "physics"]);
    let keys: Vec<_> = march["rows"][1].as_object().unwrap().keys().collect();
    assert_eq!(keys, ["account", "cpuHours", "gpuHours"]);
    assert_eq!(march["rows"][1]["gpuHours"]["reserved"], 2.0 * 28800.5 / 3600.0);

    let days = |flags: &str| {
        json!(
            items(&site.report(&format!("usage --by day {flags}"), 0)["rows"])
                .iter()
                .map(|it| &it["day"])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(days("--start 2026-02-28 --end 2026-03-02"), json!(["2026-02-28", "2026-03-01"]));
    assert_eq!(days("nights --account physics"), json!([null, "2026-02-28", "2026-03-01"]));

    site.ok("usage --month 'March 2026'").says("Usage in March 2026 (Europe/Berlin)").says("█");
    site.ok("usage --month 2026-03 --account fysics").says("Did you mean physics?");
    let wide = site.ok("usage --by account,reservation,model,day").says("undated");
    assert!(wide.stdout.lines().all(|line| line.chars().count() <= 100), "{wide}");

    let csv = site.ok("usage --month 2026-03 --by Day,account,model -o csv").stdout;
    let lines: Vec<_> = csv.lines().collect();
    assert!(
        lines[0].starts_with("\u{feff}\"day\",\"account\",\"model\",\"gpu_hours_reserved\""),
        "{csv}"
    );
    assert!(lines[3].starts_with("\"2026-03-02\",\"'=Département\",\"A100\",8.000139,"), "{csv}");
    site.ok("usage --month 2026-03 -o csv").says("\"2026-03-01\",\"2026-03-31\",\"physics\",16.0");

    let page = site.ok("usage --month 2026-03 -o html").stdout;
    assert!(page.starts_with("<!DOCTYPE html>") && page.contains("=Département"), "{page}");
}

#[test]
fn a_bad_month_key_or_period_is_refused_and_an_unreadable_ledger_is_unknown() {
    let site = site_with_records();
    site.refuses("usage --month 2027-13", &["--month", "not a month", "2027-03"]);
    site.refuses("usage --by project", &["--by", "account, reservation, model, day"]);
    site.refuses("usage --start 3/4/27", &["--start", "3/4/27"]);
    site.refuses("usage --start 2027-03-02 --end 2027-03-02", &["no day", "later --end"]);
    site.reserve("usage --month 2027-03 --start 2027-03-02").expect(2);

    for format in ["text", "json", "csv", "html"] {
        let refused =
            site.reserve(&format!("usage --month 2026-03 -o {format} --as nobody")).expect(4);
        assert_eq!(refused.says("the usage is unknown").says("usagerecords").stdout, "");
    }
    site.bind("ada", "nodereserve-tenant", "list usagerecords");
    site.ok("usage --month 2026-03 --as ada").says("physics");
}
