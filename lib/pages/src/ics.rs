//! The calendar as iCalendar (RFC 5545), for a calendar program to subscribe to.

use jiff::Timestamp;
use reserve_model::{
    reservation::Mode,
    status::calendar::{Booked, Calendar},
    text,
};

const PRODUCT: &str =
    concat!("-//nodereserve.dev//kubectl-reserve ", env!("CARGO_PKG_VERSION"), "//EN");
const NAME: &str = "Node reservations";
/// In bytes, without the line break (section 3.1).
const LONGEST_LINE: usize = 75;

/// An event for each window. `now` is when the file is made.
pub fn ics(calendar: &Calendar, now: Timestamp) -> String {
    let mut file = File::default();
    file.line("BEGIN:VCALENDAR");
    file.line("VERSION:2.0");
    file.text("PRODID", PRODUCT);
    file.line("CALSCALE:GREGORIAN");
    file.text("NAME", NAME);
    file.text("X-WR-CALNAME", NAME);
    if calendar.windows.is_empty() {
        write_placeholder(&mut file);
    }
    for window in &calendar.windows {
        write_event(&mut file, window, calendar.end, now);
    }
    file.line("END:VCALENDAR");
    file.0
}

/// A file must have at least one component (section 3.6). A time zone is one that shows nothing.
fn write_placeholder(file: &mut File) {
    file.line("BEGIN:VTIMEZONE");
    file.line("TZID:UTC");
    file.line("BEGIN:STANDARD");
    file.line("DTSTART:19700101T000000");
    file.line("TZOFFSETFROM:+0000");
    file.line("TZOFFSETTO:+0000");
    file.line("END:STANDARD");
    file.line("END:VTIMEZONE");
}

fn write_event(file: &mut File, window: &Booked, calendar_end: Timestamp, now: Timestamp) {
    file.line("BEGIN:VEVENT");
    file.text("UID", &window.uid);
    // A new event's sequence is 0 (section 3.8.7.4), and a new object's generation is 1.
    file.line(&format!("SEQUENCE:{}", (window.generation - 1).max(0)));
    // Nodes can join a selector or replace a member with no new generation, and nothing records
    // when. So every export counts as a revision, which lets the newer of two win.
    file.time("DTSTAMP", now);
    file.time("DTSTART", window.start);
    // An event without DTEND has no length (section 3.6.1), so an endless window needs one too.
    let end = window.end.unwrap_or(calendar_end);
    // DTEND must be later than DTSTART (section 3.8.2.2), and both are in whole seconds.
    if end.as_second() > window.start.as_second() {
        file.time("DTEND", end);
    }
    file.text("SUMMARY", &summary(window));
    file.text("DESCRIPTION", &description(window));
    if let Some(nodes) = text::listed(window.nodes.iter(), 20) {
        file.text("LOCATION", &nodes);
    }
    // The subscriber is not busy during a reservation.
    file.line("TRANSP:TRANSPARENT");
    file.line("END:VEVENT");
}

fn summary(window: &Booked) -> String {
    let nodes = text::count(window.node_count, "node");
    let state = if window.mode == Mode::Closed { "closed" } else { "reserved" };
    let summary = format!("{}: {nodes} {state}", window.reservation);
    match text::counted(window.gpus as usize, "GPU") {
        Some(gpus) => format!("{summary}, {gpus}"),
        None => summary,
    }
}

fn description(window: &Booked) -> String {
    let mut lines = Vec::new();
    if let Some(reason) = &window.reason {
        lines.extend(reason.lines().map(String::from));
    }
    if let Some(contact) = &window.contact {
        lines.push(format!("Contact: {contact}"));
    }
    if window.hold_from < window.start {
        lines.push(format!("Held from {}.", text::moment(window.hold_from)));
    }
    if window.end.is_none() {
        lines.push("It has no end, and is shown to the end of this calendar.".into());
    }
    lines.join("\n")
}

#[derive(Default)]
struct File(String);

impl File {
    /// A long line is folded between two characters, and goes on after a space.
    fn line(&mut self, line: &str) {
        let mut rest = line;
        let mut room = LONGEST_LINE;
        while rest.len() > room {
            let (head, tail) = rest.split_at(rest.floor_char_boundary(room));
            self.0.push_str(head);
            self.0.push_str("\r\n ");
            rest = tail;
            room = LONGEST_LINE - 1;
        }
        self.0.push_str(rest);
        self.0.push_str("\r\n");
    }

    fn time(&mut self, property: &str, time: Timestamp) {
        self.line(&format!("{property}:{}", time.strftime("%Y%m%dT%H%M%SZ")));
    }

    /// Line breaks are kept, and other control characters are spelled out, since a text value may
    /// have none (section 3.3.11).
    fn text(&mut self, property: &str, value: &str) {
        let escape =
            |line| text::inert(line).replace('\\', r"\\").replace(';', r"\;").replace(',', r"\,");
        self.line(&format!("{property}:{}", text::join(value.lines().map(escape), r"\n")));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_is_over_75_bytes_and_unfolding_gives_it_back() {
        for letter in ["a", " ", "é", "学", "🙂"] {
            for length in 0..240 {
                let line = format!("X:{}", letter.repeat(length));
                let mut file = File::default();
                file.line(&line);
                assert!(file.0.split("\r\n").all(|folded| folded.len() <= 75), "{}", file.0);
                assert_eq!(file.0.replace("\r\n ", ""), line + "\r\n");
            }
        }
    }

    #[test]
    fn text_cannot_begin_another_property() {
        let mut file = File::default();
        file.text("DESCRIPTION", "a, b; c\\d\r\nEND:VEVENT\rx");
        assert_eq!(file.0, concat!(r"DESCRIPTION:a\, b\; c\\d\nEND:VEVENT\\u{d}x", "\r\n"));
    }
}
