//! The pages in a real browser: on a phone and at a desk, light and dark, and on paper.
//!
//! With `RESERVE_TEST_SCREENSHOTS=FOLDER`, each page is kept there, with its screenshots and as a PDF.

mod chromium;
mod server;

use crate::samples::*;
use chromium::Chromium;
use serde_json::{Value, json};
use std::{env, fs, io::Write, path::PathBuf};

/// In pixels. The rest of a longer page is more rows of the same table.
const TALLEST_SCREENSHOT: u64 = 4000;

struct View {
    name: &'static str,
    width: u32,
    media: &'static str,
    scheme: &'static str,
}

const PHONE: View = View { name: "phone-light", width: 390, media: "screen", scheme: "light" };
const DESK: View = View { name: "desk-light", width: 1280, ..PHONE };
/// The width within the margins of US Letter, which is narrower than A4. The reader prefers dark.
const PAPER: View = View { name: "paper", width: 980, media: "print", scheme: "dark" };
const EVERY_VIEW: [View; 5] = [
    PHONE,
    View { name: "phone-dark", scheme: "dark", ..PHONE },
    PAPER,
    View { name: "desk-dark", scheme: "dark", ..DESK },
    DESK,
];

/// `None` where there is no Chromium, unless `RESERVE_TEST_REQUIRE` lists `browser`.
fn start() -> Option<Chromium> {
    if let Some(program) = chromium::find() {
        return Some(Chromium::start(&program));
    }
    let reason = "no chromium is on PATH: install it, as with `apt-get install chromium`";
    let required = env::var("RESERVE_TEST_REQUIRE").unwrap_or_default();
    let is_required = required.split(',').any(|tier| tier.trim() == "browser");
    assert!(!is_required, "RESERVE_TEST_REQUIRE lists browser, but {reason}");
    let thread = std::thread::current();
    // The test runner swallows `eprintln!` from a passing test, but not a write to the handle.
    let test = thread.name().unwrap_or("a test");
    let _ = writeln!(std::io::stderr(), "skipped: {test} (browser): {reason}");
    None
}

fn show_as(browser: &mut Chromium, view: &View) {
    let View { width, .. } = *view;
    let mobile = width == PHONE.width;
    let screen = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": mobile});
    browser.call("Emulation.setDeviceMetricsOverride", screen);
    let scheme = json!({"name": "prefers-color-scheme", "value": view.scheme});
    browser.call("Emulation.setEmulatedMedia", json!({"media": view.media, "features": [scheme]}));
}

fn flaws(browser: &mut Chromium) -> Vec<String> {
    serde_json::from_value(browser.evaluate(include_str!("flaws.js"))).unwrap()
}

fn is_dark(browser: &mut Chromium) -> bool {
    let red = r"parseInt(getComputedStyle(document.body).backgroundColor.match(/\d+/))";
    browser.evaluate(red).as_u64().unwrap() < 128
}

/// Fails if the page has a flaw in any of `views`, fetches anything, or breaks its policy.
fn check(browser: &mut Chromium, name: &str, page: &str, views: &[View]) {
    let url = server::serve(page);
    browser.open(&url);
    let mut found = Vec::new();
    for view in views {
        show_as(browser, view);
        found.extend(flaws(browser).iter().map(|flaw| format!("{}: {flaw}", view.name)));
        let should_be_dark = view.scheme == "dark" && view.media == "screen";
        assert_eq!(is_dark(browser), should_be_dark, "{name}, {}", view.name);
        keep_picture(browser, name, view);
    }
    if let Some(folder) = folder_for_screenshots() {
        fs::write(folder.join(format!("{name}.html")), page).unwrap();
    }
    assert!(found.is_empty(), "{name}:\n{}", found.join("\n"));

    let requests = browser.events("Network.requestWillBeSent");
    let fetched: Vec<_> =
        requests.iter().map(|it| it["request"]["url"].as_str().unwrap()).collect();
    assert_eq!(fetched, [&url], "{name}");
    // Whatever the policy blocks is logged.
    assert_eq!(browser.events("Log.entryAdded"), Vec::<&Value>::new(), "{name}");
}

fn folder_for_screenshots() -> Option<PathBuf> {
    let folder = PathBuf::from(env::var_os("RESERVE_TEST_SCREENSHOTS")?);
    fs::create_dir_all(&folder).unwrap();
    Some(folder)
}

fn keep_picture(browser: &mut Chromium, name: &str, view: &View) {
    let Some(folder) = folder_for_screenshots() else { return };
    if view.media == "print" {
        let pdf = browser.file("Page.printToPDF", json!({"preferCSSPageSize": true}));
        return fs::write(folder.join(format!("{name}.pdf")), pdf).unwrap();
    }
    let height = browser.evaluate("document.documentElement.scrollHeight").as_u64().unwrap();
    let height = height.min(TALLEST_SCREENSHOT);
    let clip = json!({"x": 0, "y": 0, "width": view.width, "height": height, "scale": 1});
    let request = json!({"clip": clip, "captureBeyondViewport": true});
    let png = browser.file("Page.captureScreenshot", request);
    fs::write(folder.join(format!("{name}-{}.png", view.name)), png).unwrap();
}

/// The text of each element that `selector` matches.
fn texts(browser: &mut Chromium, selector: &str) -> Vec<String> {
    let script = format!("[...document.querySelectorAll('{selector}')].map(it => it.textContent)");
    serde_json::from_value(browser.evaluate(&script)).unwrap()
}

/// The names that a screen reader is given for everything that has `role`.
fn spoken(browser: &mut Chromium, role: &str) -> Vec<String> {
    let tree = browser.call("Accessibility.getFullAXTree", json!({}));
    let nodes = tree["nodes"].as_array().unwrap().iter();
    let with_role = nodes.filter(|node| node["role"]["value"] == role);
    with_role.map(|node| node["name"]["value"].as_str().unwrap().into()).collect()
}

#[test]
fn a_calendar_of_3_bookings_is_clear_everywhere() {
    let Some(mut browser) = start() else { return };
    check(&mut browser, "calendar-3", &Cluster::of_3_bookings().page(14), &EVERY_VIEW);
    assert_eq!(texts(&mut browser, ".dates .today"), ["Today9"; 3]);
    assert_eq!(texts(&mut browser, ".lane.short .label"), ["llm-pretrain · short, 8 of 16 GPUs"]);
    assert_eq!(texts(&mut browser, ".lane.closed .label"), ["firmware · closed, 24 GPUs"]);

    // Where its rows look like cards, it is still a table to a screen reader.
    show_as(&mut browser, &PHONE);
    assert!(spoken(&mut browser, "columnheader").contains(&"When".into()));
    assert!(spoken(&mut browser, "rowheader").contains(&"llm-pretrain short".into()));
    assert_eq!(spoken(&mut browser, "image").len(), 3);
}

#[test]
fn a_calendar_of_300_bookings_is_clear_everywhere_and_labels_each() {
    let Some(mut browser) = start() else { return };
    let cluster = Cluster::of_300_bookings();
    check(&mut browser, "calendar-300", &cluster.page(14), &EVERY_VIEW);
    let labels = texts(&mut browser, ".label .name");
    for name in cluster.reservations.iter().map(|reservation| reservation.name()) {
        assert!(labels.iter().any(|label| label == name), "{name} has no label");
    }
}

#[test]
fn calendars_of_a_few_days_and_of_many_are_clear() {
    let Some(mut browser) = start() else { return };
    let mut cluster = Cluster::of_3_bookings();
    cluster.add(booking("nightly", "ci", &["cpu-1"], every("0 22 * * *", "4h")));
    for days in [2, 28, 120, 400] {
        check(&mut browser, &format!("calendar-{days}-days"), &cluster.page(days), &[PHONE, DESK]);
    }
}

#[test]
fn the_usage_page_is_clear_everywhere() {
    let Some(mut browser) = start() else { return };
    check(&mut browser, "usage", &reserve_pages::usage(&february()), &EVERY_VIEW);
    show_as(&mut browser, &PHONE);
    assert!(spoken(&mut browser, "columnheader").contains(&"Unknown".into()));
    assert!(spoken(&mut browser, "rowheader").contains(&"Before the ledger".into()));
}

#[test]
fn hostile_text_stays_text_and_long_text_breaks_no_layout() {
    let Some(mut browser) = start() else { return };
    check(&mut browser, "calendar-hostile", &Cluster::hostile().page(14), &EVERY_VIEW);
    for selector in [".band h2", ".windows th", ".nodes", ".note div", ".note small"] {
        assert!(texts(&mut browser, selector).contains(&HOSTILE.into()), "{selector}");
    }
    check(
        &mut browser,
        "usage-hostile",
        &reserve_pages::usage(&hostile_statement()),
        &[PHONE, DESK],
    );
    for selector in ["tbody th", ".warning li", ".remarks li"] {
        assert!(texts(&mut browser, selector).contains(&HOSTILE.into()), "{selector}");
    }
}

#[test]
fn the_checks_notice_a_page_that_is_spoilt() {
    let Some(mut browser) = start() else { return };
    let page = Cluster::of_3_bookings().page(14);
    browser
        .open(&server::serve(&page.replace("<main>", "<main><script>document.title=1</script>")));
    show_as(&mut browser, &DESK);
    let spoiling = [
        "main { width: 2000px }",
        ".label text { font-size: 60px }",
        "footer { color: #ccc }",
        ".today .mark { display: none }",
    ];
    for rule in spoiling {
        let sheet = "document.styleSheets[0]";
        browser.evaluate(&format!("{sheet}.insertRule('{rule}', {sheet}.cssRules.length)"));
    }
    let found = flaws(&mut browser).join("\n");
    for flaw in ["pixels wide", "<script>", "cut off", "overlaps", "contrast", "not in sight"] {
        assert!(found.contains(flaw), "no {flaw} in\n{found}");
    }
    assert_ne!(browser.evaluate("document.title"), "1");
    let log = json!(browser.events("Log.entryAdded")).to_string();
    assert!(log.contains("Content Security Policy"), "{log}");
}
