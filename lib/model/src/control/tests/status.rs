use super::*;
use crate::{notice::MessageKind, status::Reason};

/// All the tasks that a status follows from.
struct Site {
    cluster: Surveyed,
    census: Census,
    members: MembersTask,
    task: StatusTask,
}

impl Site {
    /// With `n1` and `n2`, and no pod on either.
    fn new(reservations: impl IntoIterator<Item = Reservation>) -> Self {
        let cluster = Surveyed::new(&[gpu_node("n1", 4), gpu_node("n2", 4)], reservations);
        let mut site = Self {
            cluster,
            census: Census::default(),
            members: MembersTask::default(),
            task: StatusTask::default(),
        };
        site.see(blocked_by(&[]), 0);
        site
    }

    /// With the one reservation's first status written.
    fn at_rest(reservation: Reservation) -> Self {
        let mut site = Self::new([reservation]);
        site.write(0);
        assert!(site.step(0).actions.is_empty());
        site
    }

    /// Takes a census in which every reservation has `on_n1`.
    fn see(&mut self, on_n1: OnNode, seconds: i64) {
        let all = self.cluster.reservations.iter().map(|it| occupants(it, [("n1", on_n1.clone())]));
        self.census = Census { taken_at: Some(at(seconds)), ..census_of(all) };
        self.census.paths =
            on_n1.blocking.iter().map(|it| (it.clone(), format!("team-b/{it}"))).collect();
    }

    /// Steps the status task alone.
    fn step(&mut self, seconds: i64) -> Step<StatusWrite> {
        self.task.step(self.cluster.survey(), &self.census, self.members.prospects(), at(seconds))
    }

    fn names(&mut self, seconds: i64) -> Vec<String> {
        self.step(seconds).actions.iter().map(|write| write.reservation.name().into()).collect()
    }

    /// Steps every task, and carries out the one write that must follow.
    fn write(&mut self, seconds: i64) -> StatusWrite {
        self.cluster.step(seconds);
        self.members.step(self.cluster.survey(), &self.census, at(seconds));
        let [write] = self.step(seconds).actions.try_into().unwrap();
        self.task.hear_of_success(write.reservation.name());
        let status = write.status.clone();
        self.cluster.put(Reservation { status, ..Reservation::clone(&write.reservation) });
        self.cluster.step(seconds);
        write
    }
}

fn lab() -> Reservation {
    booking("lab", json!({}))
}

/// Bookings that start tomorrow, each on a node that does not exist.
fn several(count: usize) -> Vec<Reservation> {
    let spec =
        |number| json!({"nodes": {"names": [format!("x{number}")]}, "startTime": at(86_400)});
    (0..count).map(|number| booking(&format!("r{number}"), spec(number))).collect()
}

fn reason<'a>(write: &'a StatusWrite, condition: &str) -> &'a str {
    &write.status.condition(condition).unwrap().reason
}

fn kinds(write: &StatusWrite) -> Vec<MessageKind> {
    write.messages.iter().map(|message| message.kind).collect()
}

#[test]
fn the_first_status_has_its_times_in_whole_seconds_an_event_and_no_message() {
    let mut site = Site::new([lab()]);
    let survey = site.cluster.survey();
    let step = site.task.step(survey, &site.census, &Prospects::default(), at_millis(1700));
    let [write] = step.actions.try_into().unwrap();
    let reasons: Vec<_> = write.status.conditions.iter().map(|it| it.reason.as_str()).collect();
    assert_eq!(reasons, ["Accepted", "InForce", "NodesHeld", "Vacated", "Available"]);
    assert!(write.status.conditions.iter().all(|it| it.last_transition_time == at(1)));
    assert_eq!(write.news.iter().map(|news| news.reason).collect::<Vec<_>>(), [Reason::InForce]);
    assert_eq!((kinds(&write), step.wake), (vec![], None));
}

#[test]
fn a_status_is_written_once_though_the_cache_does_not_show_it_yet() {
    let mut site = Site::new([lab()]);
    assert_eq!(site.names(0), ["lab"]);
    site.task.hear_of_success("lab");
    assert!(site.names(1).is_empty());
    site.see(blocked_by(&[]), 2);
    assert!(site.names(2).is_empty(), "an equal census is no change");
}

#[test]
fn a_change_waits_for_the_write_that_is_under_way() {
    let mut site = Site::new([lab()]);
    assert_eq!(site.names(0), ["lab"]);
    site.see(blocked_by(&["a"]), 1);
    assert!(site.names(60).is_empty());
    site.task.hear_of_success("lab");
    assert_eq!(site.names(60), ["lab"]);
}

#[test]
fn a_status_that_someone_has_wiped_is_written_again() {
    let mut site = Site::at_rest(lab());
    site.cluster.put(lab());
    assert_eq!(reason(&site.write(1), "Ready"), "NodesHeld");
}

#[test]
fn a_write_that_fails_is_made_again_two_seconds_later() {
    let mut site = Site::new([lab()]);
    site.step(0);
    site.task.hear_of_failure("lab", at(1));
    let early = site.step(2);
    assert_eq!((early.actions.len(), early.wake), (0, Some(at(3))));
    assert_eq!(site.names(3), ["lab"]);
}

#[test]
fn four_writes_are_under_way_at_once_and_one_that_hangs_for_two_seconds_does_not_count() {
    let mut site = Site::new(several(10));
    let first = site.step(0);
    assert_eq!((first.actions.len(), first.wake), (4, Some(at(2))));
    site.task.hear_of_success("r0");
    let second = site.step(1);
    assert_eq!((second.actions.len(), second.wake), (1, Some(at(2))));
    assert_eq!(site.names(2), ["r5", "r6", "r7"]);
}

#[test]
fn a_reservation_that_has_begun_or_ended_goes_before_the_others() {
    let mut ended = booking("x-ended", json!({"endTime": at(-5)}));
    ended.status = Site::new([lab()]).write(0).status;
    let mut site = Site::new([several(4), vec![ended, booking("y-begun", json!({}))]].concat());
    assert_eq!(site.names(0), ["x-ended", "y-begun", "r0", "r1"]);
}

#[test]
fn no_status_is_written_while_its_node_is_about_to_be_mended() {
    let mut site = Site::at_rest(lab());
    site.cluster.put_node(gpu_node("n1", 4));
    site.cluster.step(1);
    assert!(site.names(1).is_empty());
    site.cluster.surveyor.hear("n1", Mended::Refused, at(1));
    assert_eq!(reason(&site.write(1), "Ready"), "NodesNotHeld");
}

#[test]
fn no_status_is_written_from_a_report_that_the_clock_has_overtaken() {
    let mut site = Site::new([booking("lab", json!({"endTime": at(100)}))]);
    assert!(site.names(100).is_empty());
    assert_eq!(site.names(99), ["lab"]);
}

#[test]
fn no_status_is_written_from_a_census_of_an_earlier_spec() {
    let mut site = Site::at_rest(lab());
    site.cluster.put(edited(&site.cluster.reservation("lab"), lab()));
    site.cluster.step(1);
    assert!(site.names(1).is_empty());
    site.see(blocked_by(&[]), 1);
    assert_eq!(site.write(1).status.observed_generation, Some(2));
}

#[test]
fn a_hold_is_not_called_vacated_by_a_census_from_before_it_began() {
    let mut site = Site::at_rest(booking("lab", json!({"startTime": at(100)})));
    site.cluster.put_planned(&gpu_node("n1", 4), 100);
    site.cluster.step(100);
    assert!(site.names(100).is_empty());
    site.see(blocked_by(&["a"]), 100);
    assert_eq!(reason(&site.write(100), "Vacated"), "Occupied");
}

#[test]
fn pods_are_called_unknown_only_once_their_watch_is_down() {
    let mut site = Site::at_rest(lab());
    site.see(unlisted(), 1);
    site.census.watch = PodWatch::Failing;
    assert!(site.names(1).is_empty());
    site.census.watch = PodWatch::Down;
    assert_eq!(reason(&site.write(21), "Vacated"), "PodsUnknown");
}

#[test]
fn a_new_reservation_by_amount_gets_no_status_while_its_first_members_are_being_chosen() {
    let mut site = Site::new([by_count("lab", 1, &[], json!({}))]);
    assert!(site.names(0).is_empty());
    site.members.step(site.cluster.survey(), &site.census, now());
    assert!(site.names(0).is_empty());
}

#[test]
fn an_amount_that_cannot_be_met_is_replacing_until_that_is_known_and_then_short() {
    let mut lab = by_count("lab", 3, &["n1", "n2"], json!({}));
    lab.status.conditions = Site::new([self::lab()]).write(0).status.conditions;
    let mut site = Site::new([lab]);
    assert_eq!(reason(&site.step(0).actions[0], "Ready"), "Replacing");
    site.task.hear_of_success("lab");
    site.members.step(site.cluster.survey(), &site.census, now());
    let [write] = site.step(0).actions.try_into().unwrap();
    assert_eq!(reason(&write, "Ready"), "Short");
    assert_eq!(kinds(&write), [MessageKind::Short, MessageKind::AtRisk]);
}

#[test]
fn a_new_reservation_whose_pool_is_too_small_is_short_from_its_first_status() {
    let mut site = Site::new([by_count("lab", 3, &["n1", "n2"], json!({}))]);
    assert_eq!(reason(&site.write(0), "Ready"), "Short");
}

#[test]
fn only_the_message_that_it_is_overdue_names_pods_and_vacated_follows_it() {
    let mut site =
        Site::at_rest(booking("lab", json!({"emptyBy": at(100), "endTime": at(86_500)})));
    site.see(blocked_by(&["a"]), 1);
    assert_eq!(kinds(&site.write(1)), []);
    let late = site.write(100);
    let said: Vec<_> = late.messages.iter().map(|it| (it.kind, it.pods.join(" "))).collect();
    assert_eq!(
        said,
        [(MessageKind::Overdue, "team-b/a".into()), (MessageKind::EndingSoon, "".into())]
    );
    site.see(blocked_by(&[]), 101);
    assert_eq!(kinds(&site.write(101)), [MessageKind::Vacated]);
}

#[test]
fn a_node_that_fails_and_comes_back_makes_one_message_each_time() {
    let mut site = Site::at_rest(lab());
    site.cluster.put_planned(&pool_node("n1", not_ready_since(10)), 10);
    assert_eq!(kinds(&site.write(10)), []);
    assert_eq!(kinds(&site.write(310)), [MessageKind::AtRisk]);
    assert!(site.names(400).is_empty());
    site.cluster.put_planned(&gpu_node("n1", 4), 500);
    assert_eq!(kinds(&site.write(500)), [MessageKind::Restored]);
}

#[test]
fn a_booking_is_not_restored_by_a_member_that_is_about_to_be_given_back() {
    let daily = json!({"repeat": {"schedule": "0 9 * * *", "duration": "1h", "timeZone": "UTC"}});
    let in_three_days = json!({"nodes": {"names": ["n1"]}, "startTime": at(3 * 86_400)});
    let mut lab = by_count("lab", 1, &["n1"], daily.clone());
    let work = stored(closed("work", in_three_days));
    let status_of_lab = |lab: &Reservation| {
        let mut site = Site::new([lab.clone(), work.clone()]);
        let idle = || OnNode { held: false, ..blocked_by(&[]) };
        site.census = census_of([occupants(lab, [("n1", idle()), ("n2", idle())])]);
        site.members.step(site.cluster.survey(), &site.census, now());
        site.step(0).actions.pop()
    };
    let short = status_of_lab(&lab).unwrap();
    assert_eq!(kinds(&short), [MessageKind::AtRisk]);

    lab = by_count("lab", 1, &["n1", "n2"], daily);
    lab.status.conditions = short.status.conditions;
    let with_a_spare = status_of_lab(&lab).unwrap();
    assert_eq!((reason(&with_a_spare, "Available"), kinds(&with_a_spare)), ("NodeClosed", vec![]));
}

#[test]
fn a_message_whose_status_lost_a_race_is_put_right_once_it_is_no_longer_true() {
    let mut site = Site::at_rest(lab());
    let lose_the_race = |site: &mut Site, seconds| {
        let before = site.cluster.reservation("lab");
        let write = site.write(seconds);
        site.cluster.put(before);
        kinds(&write)
    };
    let (down, up) = (pool_node("n1", not_ready_since(-600)), gpu_node("n1", 4));
    site.cluster.put_planned(&down, 1);
    assert_eq!(lose_the_race(&mut site, 1), [MessageKind::AtRisk]);
    site.cluster.put_planned(&up, 2);
    assert_eq!(kinds(&site.write(2)), [MessageKind::Restored]);
    assert!(site.names(2).is_empty());

    site.cluster.put_planned(&down, 3);
    assert_eq!(kinds(&site.write(3)), [MessageKind::AtRisk]);
    site.cluster.put_planned(&up, 4);
    assert_eq!(lose_the_race(&mut site, 4), [MessageKind::Restored]);
    site.cluster.put_planned(&down, 5);
    assert_eq!(kinds(&site.write(5)), [MessageKind::AtRisk]);
}
