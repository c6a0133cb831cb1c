//! Booking for oneself. Everyone here has only the roles that the chart ships.

mod approvals;
mod backups;
mod booking;
mod limits;
mod no_shows;
mod rights;

use super::{timed::*, *};
use reserve_tests::{Api, Webhook, WebhookOptions, objects::condition};

/// Has `edit` in the namespace `ml`.
const ADA: &str = "ada";
/// Has `edit` in the namespace `bio`.
const BEN: &str = "ben";
const OPERATOR: &str = "operator";
const APPROVER: &str = "approver";
const HOUR: i64 = 3600;

/// The nodes `g1` to `g4`, with 4 GPUs each, offered to `ml` and `bio` as `pool`.
struct Campus(Controlled);

impl Deref for Campus {
    type Target = Controlled;

    fn deref(&self) -> &Controlled {
        &self.0
    }
}

impl Campus {
    /// `terms` are further flags of `offer`.
    fn offering(terms: &str) -> Campus {
        let campus = Campus::start(Webhook::options().scheduled_drain());
        campus.by(OPERATOR, &format!("offer pool -l pool=gpu -n ml,bio {terms}")).expect(0);
        campus
    }

    fn start(options: WebhookOptions) -> Campus {
        let nodes = ["g1", "g2", "g3", "g4"].map(|name| node(name).gpus(4).label("pool", "gpu"));
        let site = Controlled::start(Site::of(nodes), options.bookings());
        for (user, namespace) in [(ADA, "ml"), (BEN, "bio")] {
            site.namespace(namespace);
            site.kubectl(&format!(
                "create rolebinding {user} -n {namespace} --clusterrole edit --user {user}"
            ))
            .expect(0);
            site.bind(user, "nodereserve-tenant", "list nodes");
            let may_book =
                format!("auth can-i create bookings.nodereserve.dev -n {namespace} --as {user}");
            eventually("the aggregated role", || site.kubectl(&may_book).code == 0);
        }
        site.bind(OPERATOR, "nodereserve-operator", "patch nodes");
        site.bind(APPROVER, "nodereserve-approver", "create bookingdecisions.nodereserve.dev");
        Campus(site)
    }

    /// `kubectl reserve LINE`.
    fn by(&self, user: &str, line: &str) -> Outcome {
        self.reserve(&format!("{line} --as {user}"))
    }

    /// Ada's `book NAME FLAGS`.
    fn book(&self, line: &str) -> Outcome {
        self.by(ADA, &format!("book {line} -n ml"))
    }

    /// Asserts that Ada's `book` is refused with all these words, and leaves nothing changed.
    #[track_caller]
    fn refuses_to_book(&self, line: &str, words: &[&str]) {
        let specs = || ["bookings", "nres"].map(|kind| self.specs_of(kind));
        let before = specs();
        let outcome = self.book(line).expect(1);
        assert_eq!(outcome.stdout, "", "{outcome}");
        words.iter().for_each(|word| _ = outcome.clone().says(word));
        assert_eq!(specs(), before, "{line}");
    }

    fn specs_of(&self, kind: &str) -> Vec<Value> {
        self.list(kind, "").into_iter().map(|mut it| it["spec"].take()).collect()
    }

    /// The reason and the message of the answer to the spec that the Booking has.
    #[track_caller]
    fn answer(&self, path: &str) -> (String, String) {
        eventually(&format!("the answer to {path}"), || {
            let booking = self.get("booking", path);
            let is_current =
                booking["status"]["observedGeneration"] == booking["metadata"]["generation"];
            let granted = condition(&booking, "Granted").filter(|_| is_current)?;
            Some((text(&granted["reason"]).into(), text(&granted["message"]).into()))
        })
    }

    #[track_caller]
    fn is_answered(&self, path: &str, reason: &str) {
        eventually(&format!("{path} to be {reason}"), || self.answer(path).0 == reason);
    }

    /// The name of the Booking's reservation.
    #[track_caller]
    fn reservation_of(&self, path: &str) -> String {
        eventually("a reservation", || {
            self.get("booking", path)["status"]["reservation"].as_str().map(String::from)
        })
    }

    fn members_of(&self, path: &str) -> Vec<String> {
        let reservation = self.get("nres", &self.reservation_of(path));
        items(&reservation["status"]["members"]).iter().map(|it| text(it).into()).collect()
    }

    fn api_of(&self, user: &str) -> Api {
        self.as_user(user)
    }
}

/// For `hours` from `start`, in the pool.
fn booking(path: &str, gpus: u32, start: Timestamp, hours: i64) -> Value {
    let (namespace, name) = path.split_once('/').unwrap();
    json!({
        "apiVersion": "nodereserve.dev/v1",
        "kind": "Booking",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"policy": "pool", "gpus": gpus, "startTime": start, "endTime": start + seconds(hours * HOUR)},
    })
}

/// Noon in UTC on a Tuesday, 7 to 13 days from now.
fn tuesday() -> Timestamp {
    let week_ahead = in_seconds(6 * 24 * HOUR).to_zoned(jiff::tz::TimeZone::UTC);
    let day = week_ahead.nth_weekday(1, jiff::civil::Weekday::Tuesday).unwrap().date();
    day.at(12, 0, 0, 0).in_tz("UTC").unwrap().timestamp()
}
