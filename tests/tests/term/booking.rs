//! A booking as it was wished for, whose times are worked out without the product.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date, tz::TimeZone};
use reserve_model::k8s::Node;
use serde_json::{Value, json};

pub const NODES: usize = 200;
pub const PROTECTED: &str = "thesis";
const ZONES: [&str; 4] = ["UTC", "America/New_York", "Europe/Dublin", "Australia/Lord_Howe"];

pub fn minutes(n: i64) -> SignedDuration {
    SignedDuration::from_mins(n)
}

pub fn random_account(rng: &mut Rng) -> Option<&'static str> {
    ["physics", "biology", "teaching"].get(rng.usize(..4)).copied()
}

pub fn node_name(number: usize) -> String {
    format!("n{number:03}")
}

#[derive(Debug, Clone, PartialEq)]
pub enum Nodes {
    Named(Vec<String>),
    Rack(String),
    /// Of a pool, as `count` or as `gpus`.
    Amount {
        pool: String,
        count: usize,
        in_gpus: bool,
        members: Vec<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Weekly {
    days: Vec<i8>,
    hour: i8,
    hours: i64,
    zone: &'static str,
    pub skip: Vec<Date>,
}

#[derive(Debug, Clone)]
pub struct Drain {
    pub at: Option<Timestamp>,
    pub notice: i64,
    pub force: bool,
    pub data: bool,
    pub protected: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Span {
    pub hold: Timestamp,
    pub start: Timestamp,
    pub end: Timestamp,
}

#[derive(Debug, Clone)]
pub struct Booking {
    pub name: String,
    pub made: Timestamp,
    /// When its spec or its members last changed.
    pub changed: Timestamp,
    pub closed: bool,
    pub cordons: bool,
    pub nodes: Nodes,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    pub weekly: Option<Weekly>,
    pub lead: Option<i64>,
    /// In minutes, as the lead is.
    pub avoid: Option<i64>,
    pub drain: Option<Drain>,
    pub lends: bool,
    pub protects: bool,
    pub steers: bool,
    pub account: Option<&'static str>,
    pub spans: Vec<Span>,
}

impl Booking {
    /// Most are of the first 60 nodes, so that they meet.
    pub fn random(name: String, rng: &mut Rng, now: Timestamp) -> Self {
        let closed = rng.u8(..6) == 0;
        let reach = if rng.u8(..4) == 0 { NODES } else { 60 };
        let nodes = match rng.u8(..8) {
            0 => Nodes::Rack(rng.usize(..reach / 5).to_string()),
            1..3 if !closed => Nodes::Amount {
                pool: rng.usize(..reach / 20).to_string(),
                count: rng.usize(1..5),
                in_gpus: rng.bool(),
                members: Vec::new(),
            },
            _ => {
                let first = rng.usize(..reach - 4);
                Nodes::Named((first..first + rng.usize(1..5)).map(node_name).collect())
            }
        };
        let weekly = (rng.u8(..5) < 2).then(|| Weekly {
            days: rng.choose_multiple(0..7, if closed { 1 } else { 2 }),
            hour: rng.i8(4..8) * 2,
            hours: rng.i64(1..3) * 2,
            zone: ZONES[rng.usize(..ZONES.len())],
            skip: Vec::new(),
        });
        let hour = Timestamp::from_second(now.as_second() / 3600 * 3600).unwrap();
        let start = (rng.u8(..5) > 0).then(|| hour + minutes(60 * rng.i64(1..200)));
        let hours = if weekly.is_some() { rng.i64(400..2400) } else { rng.i64(2..300) };
        let end = (rng.u8(..12) > 0).then(|| start.unwrap_or(hour) + minutes(60 * hours));
        let mut booking = Self {
            name,
            made: now,
            changed: now,
            closed,
            cordons: closed && rng.bool(),
            nodes,
            start,
            end,
            weekly,
            lead: rng.bool().then(|| rng.i64(1..13) * 15),
            avoid: (start.is_some() && rng.u8(..4) == 0).then(|| rng.i64(1..72) * 60),
            drain: None,
            lends: !closed && rng.u8(..3) == 0,
            protects: rng.u8(..3) == 0,
            steers: rng.bool(),
            account: random_account(rng),
            spans: Vec::new(),
        };
        booking.drain = (rng.u8(..3) > 0).then(|| booking.random_drain(rng, now));
        booking
    }

    pub fn random_drain(&self, rng: &mut Rng, now: Timestamp) -> Drain {
        let at = self.start.unwrap_or(now).max(now) + minutes(rng.i64(0..90));
        Drain {
            at: Some(at).filter(|_| self.weekly.is_none() && rng.bool()),
            notice: rng.i64(1..4) * 10,
            force: rng.bool(),
            data: rng.bool(),
            protected: rng.u8(..5) == 0,
        }
    }

    /// Works out `spans`, day by day.
    pub fn lay_out(&mut self) {
        let notice = self.drain.as_ref().filter(|it| it.at.is_none()).map(|it| it.notice);
        let lead = minutes(self.lead.max(notice).unwrap_or(0));
        let (from, until) = (self.start, self.end.unwrap_or(Timestamp::MAX));
        let span = |start, end| Span { hold: start - lead, start, end };
        let Some(weekly) = &self.weekly else {
            self.spans = vec![span(from.unwrap_or(self.made), until)];
            return;
        };
        let zone = TimeZone::get(weekly.zone).unwrap();
        self.spans = (zone.to_datetime(self.made).date() - 1.day())
            .series(1.day())
            .take(140)
            .filter(|day| weekly.days.contains(&day.weekday().to_sunday_zero_offset()))
            .filter(|day| !weekly.skip.contains(day))
            .map(|day| zone.to_timestamp(day.at(weekly.hour, 0, 0, 0)).unwrap())
            .map(|start| span(start, start + minutes(60 * weekly.hours)))
            .filter(|it| Some(it.start) >= from && it.end <= until)
            .collect();
    }

    /// The current window or the next.
    pub fn span(&self, now: Timestamp) -> Option<Span> {
        self.spans.iter().copied().find(|it| now < it.end)
    }

    pub fn holds(&self, now: Timestamp) -> bool {
        self.span(now).is_some_and(|it| it.hold <= now)
    }

    /// When its hold begins, if new work is to avoid its nodes until then.
    pub fn avoided_until(&self, now: Timestamp) -> Option<Timestamp> {
        let hold = self.span(now)?.hold;
        (hold - minutes(self.avoid?) <= now && now < hold).then_some(hold)
    }

    pub fn wants(&self, node: &Node) -> bool {
        match &self.nodes {
            Nodes::Named(names) | Nodes::Amount { members: names, .. } => {
                names.contains(&node.meta.name)
            }
            Nodes::Rack(rack) => node.meta.labels.get("rack") == Some(rack),
        }
    }

    /// It admits the namespace of its own name.
    pub fn admits(&self, namespace: &str) -> bool {
        !self.closed && self.name == namespace
    }

    pub fn spec(&self) -> Value {
        let length = |minutes: i64| format!("{minutes}m");
        let only =
            |wanted: bool, namespace: &str| wanted.then(|| json!([{"namespaces": [namespace]}]));
        let nodes = match &self.nodes {
            Nodes::Named(names) => json!({"names": names}),
            Nodes::Rack(rack) => json!({"selector": {"matchLabels": {"rack": rack}}}),
            Nodes::Amount { pool, count, in_gpus, .. } => {
                let (field, amount) =
                    if *in_gpus { ("gpus", count * 4) } else { ("count", *count) };
                json!({"selector": {"matchLabels": {"pool": pool}}, field: amount})
            }
        };
        let repeat = self.weekly.as_ref().map(|it| {
            let days: Vec<_> = it.days.iter().map(i8::to_string).collect();
            json!({
                "schedule": format!("0 {} * * {}", it.hour, days.join(",")),
                "duration": length(it.hours * 60), "timeZone": it.zone, "skip": it.skip,
            })
        });
        let drain = self.drain.as_ref().map(|it| {
            json!({
                "at": it.at, "notice": length(it.notice),
                "force": it.force, "deleteEmptyDirData": it.data, "includeProtected": it.protected,
            })
        });
        let mut spec = json!({
            "mode": if self.closed { "Closed" } else { "Dedicated" },
            "closeWith": self.cordons.then_some("Cordon"),
            "strangerPolicy": if self.steers { "Steer" } else { "Deny" },
            "nodes": nodes, "startTime": self.start, "endTime": self.end,
            "leadTime": self.lead.map(length), "avoidTime": self.avoid.map(length),
            "repeat": repeat, "drain": drain, "account": self.account,
            "admit": only(!self.closed, &self.name),
            "lend": only(self.lends, "*"),
            "protect": only(self.protects, PROTECTED),
        });
        spec.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        spec
    }
}
