//! The calendar as iCalendar, for a calendar program to subscribe to.

use icalendar::{Component, Event};
use jiff::Timestamp;
use reserve_model::{
    reservation::Mode,
    status::calendar::{Booked, Calendar},
    text,
};

fn utc(time: Timestamp) -> String {
    time.strftime("%Y%m%dT%H%M%SZ").to_string()
}

/// Line breaks are kept, and every other control character is spelled out.
fn lines(text: &str) -> String {
    text::join(text.lines().map(text::inert), "\n")
}

pub fn of(calendar: &Calendar, now: Timestamp) -> String {
    let event = |window: &Booked| {
        let what = if window.mode == Mode::Closed { "closed" } else { "reserved" };
        let gpus = text::counted(window.gpus as usize, "GPU")
            .map(|it| format!(", {it}"))
            .unwrap_or_default();
        let summary = format!(
            "{}: {} {what}{gpus}",
            window.reservation,
            text::count(window.nodes.len(), "node")
        );
        let about = [
            window.reason.as_deref().map(lines),
            window.contact.as_ref().map(|contact| format!("Contact: {}", lines(contact))),
            (window.hold_from < window.start)
                .then(|| format!("Held from {}.", text::moment(window.hold_from))),
            window
                .end
                .is_none()
                .then(|| "It has no end, and is shown to the end of this calendar.".into()),
        ];
        let mut event = Event::new();
        event
            .uid(&window.uid)
            .summary(&summary)
            .description(&text::join(about.iter().flatten(), "\n"));
        for (key, time) in [
            ("DTSTAMP", now),
            ("DTSTART", window.start),
            ("DTEND", window.end.unwrap_or(calendar.end)),
        ] {
            event.add_property(key, utc(time));
        }
        event
            .add_property("LOCATION", text::some(window.nodes.iter(), 20))
            .add_property("TRANSP", "TRANSPARENT")
            .done()
    };
    let mut whole = icalendar::Calendar::new();
    whole.name("Node reservations").extend(calendar.windows.iter().map(event));
    whole.to_string()
}
