//! What the calendar page and its feed say.

use crate::samples::*;
use reserve_model::{
    k8s::Node,
    reservation::{Reservations, Span},
    status::calendar::{Calendar, Scope},
    timeline::Inventory,
};
use reserve_pages::{CalendarOptions, calendar, ics};
use serde_json::json;

#[test]
fn what_is_free_all_day_is_counted_for_each_model() {
    let page = Cluster::of_3_bookings().page(14);
    assert_row(&page, "When|NVIDIA-A100-SXM4-80GB|NVIDIA-H100-80GB-HBM3|Nodes without GPUs");
    assert_row(&page, "Tue 9 Mar, in part|0 GPUs|32 GPUs|2 nodes");
    assert_row(&page, "Wed 10 Mar|8 GPUs|32 GPUs|2 nodes");
    assert_row(&page, "Mon 15 Mar|16 GPUs|16 GPUs|2 nodes");
    assert_row(&page, "Wed 17 Mar|16 GPUs|0 GPUs|2 nodes");
}

#[test]
fn a_band_says_why_a_node_that_nobody_booked_is_not_free() {
    let mut cluster = Cluster::empty(2);
    let broken = cluster.nodes.iter_mut().find(|node| node.name() == "a100-2").unwrap();
    broken.status.conditions.ready = false;
    let page = cluster.page(14);
    assert!(page.contains("8 GPUs on 2 nodes; 1 node cannot be used now"));
    assert_row(&page, "Wed 10 Mar|4 GPUs|16 GPUs");
}

#[test]
fn closures_and_short_bookings_are_named_as_such() {
    let page = Cluster::of_3_bookings().page(14);
    assert_row(&page, "firmware closed|Wed 17 Mar, 09:00 – Thu 18 Mar, 21:00|24 GPUs");
    assert_row(&page, "llm-pretrain short|Mon 15 Mar, 10:00 – Fri 19 Mar, 21:00|8 of 16 GPUs");
    assert!(page.contains("1 booking is short"));
    assert!(page.contains("3 bookings and 1 closure"));
}

#[test]
fn a_booking_of_two_models_loses_only_those_of_the_node_that_is_closed() {
    let mut cluster = Cluster::empty(2);
    cluster.add(booking("mixed", "lab", &["a100-1", "h100-1", "h100-2"], between(20, 22)));
    cluster.add(closure("repair", &["h100-2"], between(21, 30)));
    let parts = &cluster.calendar(14).windows[0].parts;
    let gpus: Vec<_> = parts.iter().map(|part| (part.usable_gpus, part.gpus)).collect();
    assert_eq!(gpus, [(4, 4), (8, 16)]);
}

#[test]
fn a_page_names_its_zone_and_when_it_was_made() {
    let page = Cluster::empty(1).page(14);
    assert!(page.contains(ZONE));
    assert!(page.contains("Tue 9 Mar 2027, 10:30 EST"));
    assert!(page.contains("No reservations to show"));
}

#[test]
fn times_say_which_clock_they_are_on_when_the_clocks_change() {
    let mut cluster = Cluster::empty(1);
    cluster.add(booking("spring", "lab", &["a100-1"], between(120, 124)));
    let twice = json!({"startTime": "2027-11-07T06:30:00Z", "endTime": "2027-11-07T08:00:00Z"});
    cluster.add(booking("autumn", "lab", &["a100-1"], twice));
    let page = cluster.page(300);
    assert_row(&page, "spring|Sun 14 Mar, 00:00 EST–05:00 EDT");
    assert_row(&page, "autumn|Sun 7 Nov, 01:30 EST–03:00");
}

#[test]
fn the_last_hour_of_a_25_hour_day_is_still_that_day() {
    let mut cluster = Cluster::empty(1);
    let late = json!({"startTime": "2027-11-08T04:00:00Z", "endTime": "2027-11-08T05:00:00Z"});
    cluster.add(booking("late", "lab", &["a100-1"], late));
    let november = cluster.calendar_from("2027-11-06T04:00:00Z".parse().unwrap(), 4);
    let page = calendar(&november, &options());
    assert_row(&page, "Sun 7 Nov|0 GPUs");
    assert_row(&page, "Mon 8 Nov|4 GPUs");
    assert!(!page.contains("Today") && !page.contains("free now"));
}

#[test]
fn other_accounts_are_hidden_and_still_take_from_what_is_free() {
    let mut shown = Cluster::of_3_bookings().calendar(14);
    shown.keep_account("teaching");
    let page = calendar(&shown, &CalendarOptions { account: Some("teaching".into()), ..options() });
    assert!(page.contains("ml101") && !page.contains("protein-folding"));
    assert!(page.contains("Only the reservations of <b>teaching</b>"));
    assert_row(&page, "Wed 10 Mar|8 GPUs");
}

#[test]
fn hidden_details_are_in_neither_the_page_nor_the_feed() {
    let mut cluster = Cluster::of_3_bookings();
    Node::add_dra_gpus(&mut cluster.nodes, None);
    let mut shown = cluster.calendar(14);
    let files = |shown: &Calendar| [calendar(shown, &options()), ics(shown, now())];
    let details = ["Lab class", "ada@example.org", "a100-1", "h100-2"];
    assert!(files(&shown).iter().all(|file| details.iter().all(|it| file.contains(it))));

    shown.hide_details();
    for file in files(&shown) {
        for detail in details.iter().chain(&["cpu-1"]) {
            assert!(!file.contains(detail), "{detail}");
        }
        assert!(file.contains("3 nodes"));
    }
    assert_eq!(shown.incomplete, ["ResourceSlices, which may offer GPUs on 2 nodes"]);
}

#[test]
fn beside_an_unreadable_reservation_nothing_is_shown_as_free() {
    let page = Cluster::hostile().page(14);
    assert!(page.contains("reservation from-the-future, which this version cannot read"));
    assert_row(&page, "Wed 10 Mar|unknown|unknown|unknown|unknown");
    assert!(!page.contains("free now"));
}

#[test]
fn names_and_reasons_are_escaped() {
    let hostile = || Some(HOSTILE.to_string());
    let options = CalendarOptions { account: hostile(), feed: hostile(), ..options() };
    let page = calendar(&Cluster::hostile().calendar(14), &options);
    assert!(page.contains("&lt;script&gt;alert(1)&lt;/script&gt;"));
    assert!(!page.contains("<script") && !page.contains("<img"));
    assert!(!page.contains('\u{202e}'));
}

#[test]
fn a_booking_whose_nodes_are_gone_is_still_drawn() {
    let page = Cluster::hostile().page(14);
    assert!(page.contains("On no worker node of the cluster"));
    assert!(page.contains(r#"<tspan class="name">gone</tspan> · short, 0 of 1 node"#));
}

#[test]
fn over_400_days_a_series_has_one_row_and_the_file_stays_small() {
    let page = Cluster::of_300_bookings().page(400);
    assert_row(&page, "course-2|Tue 9 Mar, 20:00–23:00and 399 more, the last on Tue 11 Apr 2028");
    assert!(page.len() < 500_000, "{} bytes", page.len());
}

#[test]
fn a_calendar_without_pools_has_one_band_and_the_same_json() {
    let cluster = Cluster::of_3_bookings();
    let with_pools = cluster.calendar(14);
    let reservations: Reservations = cluster.reservations.iter().cloned().collect();
    let inventory = Inventory::new(&cluster.nodes, &reservations, now());
    let span = Span { from: with_pools.start, until: with_pools.end };
    let plain = Calendar::of(&inventory, &inventory.nodes, Scope::Everything, span);
    assert_eq!(json!(plain), json!(with_pools));
    assert_row(&calendar(&plain, &options()), "Wed 10 Mar|40 GPUs");
}
