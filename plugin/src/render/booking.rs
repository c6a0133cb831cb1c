//! `book`, `cancel`, `approve` and `deny`.

use super::{
    Page, Text, Tone, View,
    change::{self, Action},
    phrases::suffix,
};
use jiff::Timestamp;
use reserve_model::{
    booking::{Booking, BookingSpec, Grounds, MOST_WINDOWS, Reply},
    reservation::{Window, origin::Origin},
    text,
};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Booked {
    pub namespace: String,
    pub booking: String,
    pub action: Action,
    pub dry_run: bool,
    /// What was asked for. After a refusal the Booking is as it was before.
    pub spec: BookingSpec,
    /// Null if the controller has not answered.
    pub answer: Option<Grounds>,
    pub message: Option<String>,
    /// Only if it is granted.
    pub reservation: Option<String>,
    /// The first three.
    pub windows: Vec<Window>,
    pub given_up_at: Option<Timestamp>,
    /// The spec that this command replaces, if it changes one.
    #[serde(skip)]
    pub replaced: Option<BookingSpec>,
    /// For a timetable: how many windows are to come, and the last of them.
    #[serde(skip)]
    pub last_window: Option<(usize, Window)>,
}

impl Booked {
    pub fn new(
        origin: &Origin,
        action: Action,
        spec: BookingSpec,
        reply: Option<Reply>,
        now: Timestamp,
    ) -> Self {
        let (answer, message) = reply.map(|reply| (reply.grounds, reply.message)).unzip();
        let is_refused = answer.is_some_and(Grounds::is_refusal);
        let times = spec.times();
        let windows = times.windows(now).take(3).collect();
        let last_window = (1..=MOST_WINDOWS + 1).zip(times.windows(now)).last();
        Self {
            namespace: origin.namespace.clone(),
            booking: origin.name.clone(),
            action: if is_refused { Action::Unchanged } else { action },
            dry_run: false,
            answer,
            message,
            reservation: (answer == Some(Grounds::Granted)).then(|| origin.reservation_name()),
            windows,
            spec,
            given_up_at: None,
            replaced: None,
            last_window,
        }
    }

    pub fn origin(&self) -> Origin {
        Origin::new(&self.namespace, &self.booking)
    }

    /// One line, for stderr.
    pub fn refusal(&self) -> String {
        let grounds = self.answer.map(|grounds| grounds.to_string()).unwrap_or_default();
        let message = self.message.as_deref().unwrap_or_default();
        format!(
            "booking {} is refused ({grounds}), and nothing was changed. {message}",
            self.origin()
        )
    }

    fn outcome(&self) -> &'static str {
        let is_changed = self.replaced.is_some();
        match (self.answer, self.dry_run) {
            (Some(Grounds::Granted), false) if is_changed => {
                "is changed, and the change is granted"
            }
            (Some(Grounds::Granted), true) if is_changed => "would be changed, and granted",
            (Some(Grounds::Granted), false) => "is granted",
            (Some(Grounds::Granted), true) => "would be granted",
            (Some(Grounds::NeedsApproval), false) => "waits for approval",
            (Some(Grounds::NeedsApproval), true) => "would wait for approval",
            (Some(Grounds::AwaitingRestore) | None, _) => "has no answer yet",
            (Some(_), _) => "is refused",
        }
    }
}

impl View for Booked {
    const KIND: &str = "Booked";

    fn page(&self, _: bool) -> Page {
        let Self { namespace, booking, .. } = self;
        let mut page = Page::titled(format!(
            "Booking {} {}{}",
            self.origin(),
            self.outcome(),
            suffix(self.dry_run)
        ));
        let unanswered = "It is stored, and the controller will answer it once it runs.";
        let mut lines = vec![Text::from(format!("{}.", self.spec))];
        let replaced = self.replaced.as_ref().map(ToString::to_string);
        let replaced = replaced.filter(|old| *old != self.spec.to_string());
        lines.extend(replaced.map(|old| Text::from(format!("Before: {old}."))));
        lines.push(self.message.as_deref().unwrap_or(unanswered).into());
        if self.answer == Some(Grounds::Granted) && !self.dry_run && !self.windows.is_empty() {
            lines.push(format!("In that time, pods of namespace {namespace} can use them, and need no toleration.").into());
        }
        page.lines(lines);
        if self.spec.repeat.is_some() {
            let times = self.spec.times();
            page.list(
                "Its next windows:",
                self.windows.iter().map(|it| change::window(&times, it)),
            );
            let unlisted = self.last_window.filter(|(count, _)| *count > self.windows.len());
            page.lines(unlisted.map(|(count, last)| {
                format!("The last of its {count} windows: {}", change::window(&times, &last))
            }));
        }
        if let Some(time) = self.given_up_at {
            page.lines([Tone::Warn.of(format!(
                "This window was given up at {}, since nobody came.",
                text::moment(time)
            ))]);
            page.command(
                "To take it back",
                &format!("kubectl reserve book {booking} -n {namespace} --resume"),
            );
        }
        let is_open =
            matches!(self.answer, None | Some(Grounds::NeedsApproval | Grounds::AwaitingRestore));
        if is_open && !self.dry_run {
            page.command(
                "To follow it",
                &format!("kubectl get booking {booking} -n {namespace} --watch"),
            );
        }
        page
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cancelled {
    pub namespace: String,
    pub booking: String,
    pub dry_run: bool,
    /// The one that it had, if any.
    pub reservation: Option<String>,
    /// Whether that has gone. Null if this was not looked at.
    pub released: Option<bool>,
}

impl View for Cancelled {
    const KIND: &str = "Cancelled";

    fn page(&self, _: bool) -> Page {
        let verb = if self.dry_run { "would be" } else { "is" };
        let Self { namespace, booking, .. } = self;
        let mut page = Page::titled(format!(
            "Booking {namespace}/{booking} {verb} cancelled{}",
            suffix(self.dry_run)
        ));
        page.lines([match (&self.reservation, self.released) {
            (None, _) => Text::from("It held nothing."),
            (_, Some(true)) => {
                "Its nodes are given back. Pods that run on them go on running.".into()
            }
            (_, None) => {
                "The controller gives its nodes back. Pods that run on them go on running.".into()
            }
            (_, Some(false)) => Tone::Warn
                .of("Its nodes are not given back yet. The controller does that once it runs."),
        }]);
        page
    }
}

/// A Booking, as an approver sees it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub namespace: String,
    pub booking: String,
    /// For `--seen`.
    pub edition: String,
    pub spec: BookingSpec,
    /// Why it needs approval.
    pub message: String,
    /// The command that approves it as it is shown here.
    pub approve: String,
}

impl Request {
    pub fn of(booking: &Booking) -> Option<Self> {
        let edition = booking.edition();
        Some(Self {
            namespace: booking.meta.namespace.clone(),
            booking: booking.meta.name.clone(),
            spec: booking.spec.clone().ok()?,
            message: booking.reply()?.message,
            approve: format!("kubectl reserve approve {} --seen {edition}", booking.origin()),
            edition,
        })
    }

    fn describe(&self, page: &mut Page) {
        page.heading(format!("{}/{} asks for {}", self.namespace, self.booking, self.spec));
        let mut lines = vec![self.message.clone()];
        lines.extend(self.spec.reason.as_ref().map(|reason| format!("Reason: {reason}")));
        lines.extend(self.spec.contact.as_ref().map(|contact| format!("Contact: {contact}")));
        page.lines(lines);
    }

    pub fn page(&self) -> Page {
        let mut page = Page::default();
        self.describe(&mut page);
        page
    }
}

#[derive(Serialize)]
pub struct Waiting {
    /// The oldest first.
    pub bookings: Vec<Request>,
}

impl View for Waiting {
    const KIND: &str = "WaitingBookings";

    fn page(&self, _: bool) -> Page {
        let mut page = Page::default();
        if self.bookings.is_empty() {
            page.lines(["No booking waits for approval."]);
        }
        for request in &self.bookings {
            request.describe(&mut page);
            page.command("To approve it", &request.approve);
        }
        page
    }
}
