//! Two tenants who book and cancel throughout the soak, on three nodes of their own.

use super::*;

/// It always has a pod that waits.
const COMES: &str = "ml";
const NEVER_COMES: &str = "bio";
const NO_SHOW: i64 = 8;
const OFFERED: [&str; 3] = ["t1", "t2", "t3"];
/// For each namespace. Every booking is for one node.
const MOST_NODES: usize = 2;

pub fn nodes() -> [reserve_tests::objects::Node; 3] {
    OFFERED.map(|name| node(name).gpus(4).label("pool", "offered"))
}

/// Each namespace has a user of the same name, with `edit` there.
pub fn offer(site: &Site) {
    for name in [COMES, NEVER_COMES] {
        site.namespace(name);
        site.kubectl(&format!(
            "create rolebinding edit -n {name} --clusterrole edit --user {name}"
        ))
        .expect(0);
        let may_book = format!("auth can-i create bookings.nodereserve.dev -n {name} --as {name}");
        eventually("the aggregated role", || site.kubectl(&may_book).code == 0);
    }
    let limit = 4 * MOST_NODES;
    site.ok(&format!("offer pool -l pool=offered -n {COMES},{NEVER_COMES} --max-gpus {limit} --no-show {NO_SHOW}s"));
    site.create(pod(COMES, "waiting").gpus(64));
}

/// Books every few seconds, and now and then cancels one of the last few. Gives how many it asked for.
pub fn keep_booking(site: &Api, stop: &AtomicBool) -> usize {
    let mut asked = Vec::new();
    while !stop.load(Ordering::Relaxed) {
        let namespace = [COMES, NEVER_COMES][fastrand::usize(..2)];
        let start = in_seconds(fastrand::i64(0..15));
        let end = start + seconds(fastrand::i64(20..50));
        site.as_user(namespace).create(json!({
            "apiVersion": "nodereserve.dev/v1",
            "kind": "Booking",
            "metadata": {"namespace": namespace, "name": format!("b{}", asked.len())},
            "spec": {"policy": "pool", "gpus": 4, "startTime": start, "endTime": end},
        }));
        asked.push(namespace);
        thread::sleep(Duration::from_secs(6));
        if fastrand::u8(..4) == 0 {
            let number = fastrand::usize(asked.len().saturating_sub(4)..asked.len());
            let path = site.path("booking", &format!("{}/b{number}", asked[number]));
            site.as_user(asked[number]).request("DELETE", &path, None);
        }
    }
    asked.len()
}

fn given_up_at(reservation: &Value) -> Option<Timestamp> {
    reservation["status"]["attendance"]["givenUpAt"].as_str()?.parse().ok()
}

pub fn has_given_up_a_window(site: &Site) -> bool {
    site.list("nres", "").iter().any(|it| given_up_at(it).is_some())
}

/// Waits until each booking is answered, and just those that are granted have a reservation.
/// Gives the reasons of the answers, and the reservations.
fn at_rest(site: &Site) -> (Vec<String>, Vec<Value>) {
    eventually("each granted booking, and no other, to have a reservation", || {
        let (mut reasons, mut granted) = (Vec::new(), Vec::new());
        for booking in site.list("bookings", "") {
            let reason = text(&condition(&booking, "Granted")?["reason"]);
            if reason == "Granted" {
                granted.push(text(&booking["status"]["reservation"]).to_string());
            }
            reasons.push(reason.to_string());
        }
        granted.sort();
        let mut made = site.list("nres", "");
        made.retain(|it| it["metadata"]["annotations"]["nodereserve.dev/booking"].is_string());
        made.iter().map(|it| text(&it["metadata"]["name"])).eq(&granted).then_some((reasons, made))
    })
}

/// One that was granted after its start holds nothing before that.
fn claimed_from(reservation: &Value) -> Timestamp {
    let granted = time(&reservation["metadata"]["creationTimestamp"]) + seconds(1);
    time(&reservation["spec"]["startTime"]).max(granted)
}

/// Judges the bookings that were not cancelled.
pub fn judge(site: &Site, tally: &mut BTreeMap<&str, usize>) {
    let (reasons, made) = at_rest(site);
    for reason in ["Granted", "OverLimit", "NoRoom"] {
        tally.insert(reason, reasons.iter().filter(|it| *it == reason).count());
    }
    for reservation in &made {
        let (from, account) = (claimed_from(reservation), &reservation["spec"]["account"]);
        let is_claimed =
            |it: &&Value| (claimed_from(it)..time(&it["spec"]["endTime"])).contains(&from);
        let at_once: Vec<_> = made.iter().filter(is_claimed).collect();
        let own = at_once.iter().filter(|it| it["spec"]["account"] == *account).count();
        assert!(at_once.len() <= OFFERED.len() && own <= MOST_NODES, "at {from}: {at_once:#?}");

        let Some(given_up) = given_up_at(reservation) else { continue };
        assert_eq!(account, NEVER_COMES, "{reservation}");
        assert!(given_up >= from + seconds(NO_SHOW - 1), "{reservation}");
        *tally.entry("windows given up").or_default() += 1;
    }
    assert!(tally.contains_key("windows given up"));
}
