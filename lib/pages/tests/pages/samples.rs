//! A cluster with three GPU models, its bookings, and a month of its usage.

use jiff::{SignedDuration, Timestamp, ToSpan, civil::date, tz::TimeZone};
use reserve_model::{
    k8s::Node,
    ledger::{Line, Period, Statement},
    reservation::{Reservation, Reservations, Shares, Span},
    status::calendar::{Calendar, Scope},
    timeline::Inventory,
};
use reserve_pages::CalendarOptions;
use serde_json::{Value, json};

pub const ZONE: &str = "America/New_York";
pub const HOSTILE: &str = r#""></title></svg><script>alert(1)</script><img src=/x>&amp;"#;

/// A Tuesday at 10:30, five days before the clocks go forward.
pub fn now() -> Timestamp {
    "2027-03-09T15:30:00Z".parse().unwrap()
}

/// A time so many hours after the last midnight.
fn hour(hours: i64) -> Timestamp {
    "2027-03-09T05:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(hours)
}

pub fn node(name: &str, model: Option<&str>, gpus: u32) -> Node {
    let mut room = json!({"cpu": "64", "memory": "512Gi"});
    let mut labels = json!({});
    if let Some(model) = model {
        room["nvidia.com/gpu"] = json!(gpus.to_string());
        labels["nvidia.com/gpu.product"] = json!(model);
    }
    let conditions = json!([{"type": "Ready", "status": "True"}]);
    let status = json!({"capacity": room, "allocatable": room, "conditions": conditions});
    serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}, "status": status}))
        .unwrap()
}

fn stored(name: &str, spec: Value) -> Reservation {
    let metadata = json!({"name": name, "uid": name, "creationTimestamp": hour(-500)});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec})).unwrap()
}

pub fn booking(name: &str, account: &str, nodes: &[&str], mut spec: Value) -> Reservation {
    spec["mode"] = json!("Dedicated");
    spec["account"] = json!(account);
    spec["nodes"] = json!({"names": nodes});
    spec["admit"] = json!([{"namespaces": ["team"]}]);
    stored(name, spec)
}

pub fn closure(name: &str, nodes: &[&str], mut spec: Value) -> Reservation {
    spec["mode"] = json!("Closed");
    spec["nodes"] = json!({"names": nodes});
    stored(name, spec)
}

/// From and until so many hours after the last midnight.
pub fn between(from: i64, until: i64) -> Value {
    json!({"startTime": hour(from), "endTime": hour(until)})
}

pub fn every(schedule: &str, duration: &str) -> Value {
    json!({"repeat": {"schedule": schedule, "duration": duration, "timeZone": ZONE}})
}

pub fn with_reason(mut spec: Value, reason: &str, contact: &str) -> Value {
    spec["reason"] = json!(reason);
    spec["contact"] = json!(contact);
    spec
}

pub struct Cluster {
    pub nodes: Vec<Node>,
    pub reservations: Vec<Reservation>,
}

impl Cluster {
    /// `size` nodes each of A100s and H100s, and two that have no GPUs.
    pub fn empty(size: usize) -> Self {
        let mut nodes = vec![node("cpu-1", None, 0), node("cpu-2", None, 0)];
        for number in 1..=size {
            nodes.push(node(&format!("a100-{number}"), Some("NVIDIA-A100-SXM4-80GB"), 4));
            nodes.push(node(&format!("h100-{number}"), Some("NVIDIA-H100-80GB-HBM3"), 8));
        }
        Self { nodes, reservations: Vec::new() }
    }

    /// A class, two jobs, and maintenance that leaves one of the jobs short.
    pub fn of_3_bookings() -> Self {
        let class = with_reason(every("0 14 * * Tue,Thu", "2h"), "Lab class", "ada@example.org");
        let firmware = with_reason(between(200, 236), "New firmware", "ops@example.org");
        let reservations = vec![
            booking("ml101", "teaching", &["a100-1", "a100-2"], class),
            booking("protein-folding", "biology", &["a100-3", "a100-4"], between(-10, 90)),
            booking("llm-pretrain", "nlp", &["h100-1", "h100-2"], between(153, 260)),
            closure("firmware", &["h100-2", "h100-3", "h100-4"], firmware),
        ];
        Self { reservations, ..Self::empty(4) }
    }

    /// Twelve series and 288 single bookings over two weeks, and two closures.
    pub fn of_300_bookings() -> Self {
        let mut cluster = Self::empty(22);
        let accounts = ["physics", "nlp", "vision", "biology", "robotics", "climate-modelling"];
        for number in 0..288 {
            let account = accounts[number * 5 % 7 % 6];
            let node = format!("{}-{}", ["a100", "h100"][number % 2], number / 2 % 16 + 1);
            let from = (number / 32 * 37 + number * 7 % 13) as i64;
            let length = [2, 4, 8, 12, 24][number * 3 % 5];
            let name = format!("{account}-{number}");
            cluster.add(booking(&name, account, &[&node], between(from + 10, from + 10 + length)));
        }
        let schedules = ["0 14 * * Tue,Thu", "0 9 * * Mon", "0 20 * * *"];
        for number in 0..12 {
            let node = format!("{}-{}", ["a100", "h100"][number % 2], number / 2 + 17);
            let times = with_reason(every(schedules[number % 3], "3h"), "Class", "ada@example.org");
            cluster.add(booking(&format!("course-{number}"), "teaching", &[&node], times));
        }
        cluster.add(closure("rack-7-power", &["a100-1", "a100-2", "cpu-1"], between(100, 148)));
        cluster.add(closure("firmware", &["h100-3"], between(220, 226)));
        cluster
    }

    /// Markup in every text that someone else wrote, and texts that are too long.
    pub fn hostile() -> Self {
        let mut cluster = Self::empty(1);
        cluster.nodes.push(node(HOSTILE, Some(HOSTILE), 2));
        let marked_up = with_reason(between(12, 40), HOSTILE, HOSTILE);
        cluster.add(booking(HOSTILE, "team", &[HOSTILE], marked_up));
        let long = with_reason(between(330, 400), &"W".repeat(200), "a\u{202e}b 学生");
        cluster.add(booking(&"w".repeat(63), &"m".repeat(63), &["a100-1"], long));
        cluster.add(booking("gone", "team", &["no-such-node"], json!({})));
        cluster.add(stored("from-the-future", json!({"mode": "Shared"})));
        cluster
    }

    pub fn add(&mut self, reservation: Reservation) {
        self.reservations.push(reservation);
    }

    pub fn calendar_from(&self, from: Timestamp, days: i64) -> Calendar {
        let reservations: Reservations = self.reservations.iter().cloned().collect();
        let inventory = Inventory::new(&self.nodes, &reservations, now());
        let until = from.in_tz(ZONE).unwrap().saturating_add(days.days()).timestamp();
        Calendar::with_pools(&inventory, &inventory.nodes, Scope::Everything, Span { from, until })
    }

    pub fn calendar(&self, days: i64) -> Calendar {
        self.calendar_from(now(), days)
    }

    pub fn page(&self, days: i64) -> String {
        reserve_pages::calendar(&self.calendar(days), &options())
    }
}

pub fn options() -> CalendarOptions {
    CalendarOptions {
        zone: TimeZone::get(ZONE).unwrap(),
        made_at: now(),
        account: None,
        feed: None,
    }
}

/// A line of GPU-hours: reserved, used, borrowed and unknown.
pub fn line(account: &str, day: Option<&str>, hours: [f64; 4]) -> Line {
    let [reserved, used, borrowed, unknown] = hours;
    Line {
        account: account.into(),
        day: day.map(|day| day.parse().unwrap()),
        gpu_hours: Shares { reserved, used, borrowed, unknown },
        ..Line::default()
    }
}

pub fn statement(lines: Vec<Line>) -> Statement {
    Statement { observed_at: now(), time_zone: ZONE.into(), lines, ..Statement::default() }
}

/// February, with a day that nobody watched.
pub fn february() -> Statement {
    let mut lines = vec![line("physics", None, [1500.0, 900.0, 0.0, 100.0])];
    for day in 1..=28 {
        let date = format!("2027-02-{day:02}");
        let accounts = [("nlp", 384.0, 0.8), ("physics", 192.0, 0.5), ("teaching", 32.0, 0.3)];
        for (account, gpu_hours, share) in accounts {
            let reserved = gpu_hours * (1.0 + f64::from(day / 8) / 4.0);
            let watched = [reserved, reserved * share, reserved * (1.0 - share) / 3.0, 0.0];
            let hours = if day == 17 { [reserved, 0.0, 0.0, reserved] } else { watched };
            lines.push(line(account, Some(&date), hours));
        }
    }
    lines.push(line("climate-modelling", Some("2027-02-17"), [96.0, 0.0, 0.0, 96.0]));
    for line in &mut lines {
        let Shares { reserved, used, unknown, .. } = line.gpu_hours;
        line.cpu_hours = Shares {
            reserved: reserved * 16.0,
            used: used * 9.0,
            borrowed: 0.0,
            unknown: unknown * 16.0,
        };
    }
    Statement {
        period: Period { first: Some(date(2027, 2, 1)), end: Some(date(2027, 3, 1)) },
        remarks: vec![
            "vision was deleted while no controller ran, and is charged until then.".into(),
        ],
        incomplete: vec!["the usage record robotics-2027-02".into()],
        ..statement(lines)
    }
}

pub fn hostile_statement() -> Statement {
    let lines = [HOSTILE, &"m".repeat(63)].map(|account| line(account, None, [9e6, 4e6, 2e6, 1e6]));
    Statement {
        account: Some(HOSTILE.into()),
        time_zone: HOSTILE.into(),
        remarks: vec![HOSTILE.into()],
        incomplete: vec![HOSTILE.into()],
        ..statement(lines.into())
    }
}

/// The words of each row of every table, with `|` between the cells.
pub fn rows(page: &str) -> Vec<String> {
    let row = |rest: &str| {
        let cells = rest.split("</tr>").next().unwrap().replace("</td>", "|").replace("</th>", "|");
        let words = cells.split('<').map(|piece| piece.split_once('>').map_or("", |it| it.1));
        words.collect::<String>().replace("||", "|").trim_end_matches('|').to_string()
    };
    page.split("<tr").skip(1).map(row).collect()
}

#[track_caller]
pub fn assert_row(page: &str, wanted: &str) {
    let rows = rows(page);
    assert!(rows.iter().any(|row| row.starts_with(wanted)), "no {wanted} in\n{}", rows.join("\n"));
}
