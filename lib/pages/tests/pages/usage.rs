//! What the usage page says.

use crate::samples::*;
use jiff::civil::date;
use reserve_model::ledger::{Period, Statement};
use reserve_pages::usage;

#[test]
fn hours_are_added_up_by_account_and_by_weeks_that_end_on_sunday() {
    let page = usage(&statement(vec![
        line("nlp", Some("2027-02-01"), [100.0, 50.0, 10.0, 0.0]),
        line("nlp", Some("2027-02-08"), [1900.0, 950.0, 190.0, 200.0]),
        line("physics", Some("2027-02-07"), [100.0, 100.0, 0.0, 0.0]),
    ]));
    assert_row(&page, "Account|Reserved|Used|Borrowed|Idle|Unknown");
    assert_row(&page, "nlp|2,000|1,000 50%|200 10%|600 30%|200 10%");
    assert_row(&page, "1–7 Feb 2027|200|150 75%|10 5%|40 20%|0");
    assert_row(&page, "8–14 Feb 2027|1,900|");
}

#[test]
fn hours_that_nobody_watched_are_neither_idle_nor_zero() {
    let page = usage(&statement(vec![line("nlp", Some("2027-02-01"), [96.0, 0.0, 0.0, 96.0])]));
    assert_row(&page, "nlp|96|?|?|?|96 100%");
}

#[test]
fn lines_with_no_day_are_one_row_before_the_weeks() {
    let page = usage(&statement(vec![
        line("nlp", Some("2027-02-01"), [1.0, 1.0, 0.0, 0.0]),
        line("nlp", None, [10.0, 10.0, 0.0, 0.0]),
        line("physics", None, [20.0, 20.0, 0.0, 0.0]),
    ]));
    let rows = rows(&page);
    let heading = rows.iter().position(|row| row.starts_with("Week|")).unwrap();
    assert!(rows[heading + 1].starts_with("Before the ledger|30|"), "{rows:?}");
}

#[test]
fn part_of_a_week_names_only_the_days_that_it_has() {
    let lines = ["2027-03-04", "2027-03-09"].map(|day| line("nlp", Some(day), [1.0; 4]));
    let period = Period { first: Some(date(2027, 3, 3)), end: Some(date(2027, 4, 1)) };
    let page = usage(&Statement { period, ..statement(lines.into()) });
    assert!(page.contains("3–31 Mar 2027"));
    assert_row(&page, "3–7 Mar 2027|");
    assert_row(&page, "8–9 Mar 2027|");
}

#[test]
fn remarks_and_what_is_missing_come_before_the_figures() {
    let page = usage(&february());
    let figures = page.find("GPU-hours").unwrap();
    for words in ["robotics-2027-02", "vision was deleted", ZONE, "Tue 9 Mar 2027, 10:30 EST"] {
        assert!(page[..figures].contains(words), "{words}");
    }
}

#[test]
fn an_empty_statement_says_so() {
    assert!(usage(&statement(Vec::new())).contains("No hours are recorded"));
}

#[test]
fn accounts_and_remarks_are_escaped() {
    let page = usage(&hostile_statement());
    assert!(page.contains("&lt;script&gt;alert(1)&lt;/script&gt;"));
    assert!(!page.contains("<script") && !page.contains("<img"));
}
