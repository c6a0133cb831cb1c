//! What is surprising about an edit of a series, though nothing is wrong with it.

use super::{Spec, Times};
use crate::text;
use jiff::{Timestamp, civil::Date};

/// How many dates, or runs of them, one kind of remark names.
const MOST_NAMED: usize = 5;

impl Spec {
    /// `times` are the flags that made this spec out of `old`.
    pub fn remarks_on_series(
        &self,
        name: &str,
        times: &Times,
        old: Option<&Self>,
        now: Timestamp,
    ) -> Vec<String> {
        let mut remarks = self.remarks_on_dates(times, old, now);
        if let Some(old) = old.filter(|_| times.lasting.is_none()) {
            remarks.extend(self.new_change_of_the_clocks(name, old, now));
        }
        remarks
    }

    /// Those about skipped dates and extra windows.
    pub fn remarks_on_dates(
        &self,
        times: &Times,
        old: Option<&Self>,
        now: Timestamp,
    ) -> Vec<String> {
        let typed = times.skip.as_deref().unwrap_or_default();
        let mut remarks = self.needless_skips(typed);
        remarks.extend(self.extra_windows_that_stay(typed));
        remarks.extend(self.replaced_windows(typed, old));
        remarks.extend(old.and_then(|old| self.skips_left_behind(old, now)));
        remarks
    }

    fn skipped_dates(&self) -> &[Date] {
        self.repeat.as_ref().map_or(&[], |repeat| &repeat.skip)
    }

    /// The dates on which its extra windows start, for those that end after `time`.
    fn extra_dates_after(&self, time: Timestamp) -> Vec<Date> {
        let Some(zone) = self.zone() else { return Vec::new() };
        let extras = self.extra_windows().iter().filter(|extra| extra.end > time);
        extras.map(|extra| zone.to_datetime(extra.start).date()).collect()
    }

    fn extra_dates(&self) -> Vec<Date> {
        self.extra_dates_after(Timestamp::MIN)
    }

    /// Dates that follow each other count as one, since a holiday week has days without a window.
    fn needless_skips(&self, typed: &[Date]) -> Vec<String> {
        let extra_dates = self.extra_dates();
        let has_a_window =
            |date: &Date| self.has_regular_start_on(*date) || extra_dates.contains(date);
        let runs = typed.chunk_by(|day, next| day.tomorrow().ok() == Some(*next));
        let needless = runs.filter(|run| !run.iter().any(has_a_window));
        let remark = |run| {
            let dates = text::some(run, 2);
            format!("No window starts on {dates}, so skipping it changes nothing. Check the date.")
        };
        needless.take(MOST_NAMED).map(remark).collect()
    }

    fn extra_windows_that_stay(&self, typed: &[Date]) -> Option<String> {
        let staying = self.extra_dates().into_iter().filter(|date| typed.contains(date));
        Some(format!(
            "--skip does not touch the extra window of {}. --also '' takes the extra windows back.",
            text::listed(staying, MOST_NAMED)?
        ))
    }

    /// The dates that `--also` has skipped.
    fn replaced_windows(&self, typed: &[Date], old: Option<&Self>) -> Option<String> {
        let skipped_before = old.map(Self::skipped_dates).unwrap_or_default();
        let is_new = |date: &&Date| !typed.contains(date) && !skipped_before.contains(date);
        Some(format!(
            "The regular window of {} is skipped, and the extra one takes its place.",
            text::listed(self.skipped_dates().iter().filter(is_new), MOST_NAMED)?
        ))
    }

    /// The dates that have lost an extra window, and do not get their regular one back.
    fn skips_left_behind(&self, old: &Self, now: Timestamp) -> Option<String> {
        let kept = self.extra_dates();
        let mut dates = old.extra_dates_after(now);
        dates.retain(|date| !kept.contains(date));
        dates
            .retain(|date| self.skipped_dates().contains(date) && self.has_regular_start_on(*date));
        Some(format!(
            "The regular window of {} stays skipped. --skip '' takes all skipped dates back.",
            text::listed(dates, MOST_NAMED)?
        ))
    }

    /// Only `--every` sets `wallClock`. A series that is extended may come to need it.
    fn new_change_of_the_clocks(&self, name: &str, old: &Self, now: Timestamp) -> Option<String> {
        if self.bounds() == old.bounds() || old.first_window_off_the_clock(now).is_some() {
            return None;
        }
        let window = self.first_window_off_the_clock(now)?;
        Some(format!(
            "The clocks change in the window of {}, which keeps its length and so ends {}. To have \
             every window end at the same time of day, run `kubectl patch nres {name} --type merge \
             -p '{{\"spec\":{{\"repeat\":{{\"wallClock\":true}}}}}}'`.",
            self.moment(window.start?),
            self.moment(window.end?)
        ))
    }
}
