//! Where bars and their labels go, so that no two overlap.

use super::axis::{Extent, WIDTH};

/// In pixels, so that the shortest window can still be seen.
const NARROWEST_BAR: f64 = 3.0;
/// Between a bar and its label, or the edge of a bar and a label in it.
pub const PADDING: f64 = 5.0;
/// Between different reservations, so that it is clear whose a label is.
const GAP: f64 = 8.0;

/// A window to be drawn.
#[derive(Debug, Clone, Copy)]
pub struct Bar {
    /// A position in the calendar's windows.
    pub window: usize,
    pub extent: Extent,
    pub label_width: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Side {
    Inside,
    After,
    Before,
    /// On a line of its own, which makes the lane taller.
    Above,
}

#[derive(Debug, Clone, Copy)]
pub struct Label {
    pub side: Side,
    pub extent: Extent,
}

pub struct PlacedBar {
    pub bar: Bar,
    pub label: Option<Label>,
}

impl PlacedBar {
    fn extent(&self) -> Extent {
        let bar = self.bar.extent;
        let label = self.label.map_or(bar, |label| label.extent);
        Extent { left: bar.left.min(label.left), right: bar.right.max(label.right) }
    }
}

/// The bars of one reservation, in order of time. They stay in one lane, and at least one has a label.
pub struct Series {
    pub bars: Vec<PlacedBar>,
}

impl Series {
    pub fn new(bars: &[Bar]) -> Self {
        let bars = visible(bars);
        let mut placed: Vec<PlacedBar> = Vec::new();
        for (position, bar) in bars.iter().enumerate() {
            let room = Extent {
                left: placed.last().map_or(0.0, |previous| previous.extent().right + GAP),
                right: bars.get(position + 1).map_or(WIDTH, |next| next.extent.left),
            };
            let is_last = position + 1 == bars.len();
            let mut label = inside(bar).or(after(bar, room));
            if is_last {
                label = label.or(before(bar, room));
            }
            placed.push(PlacedBar { bar: *bar, label });
        }
        if placed.iter().all(|bar| bar.label.is_none())
            && let Some(first) = placed.first_mut()
        {
            let whole = Extent { left: 0.0, right: WIDTH };
            first.label = Some(before(&first.bar, whole).unwrap_or(above(&first.bar)));
        }
        Self { bars: placed }
    }

    /// The line that ties its bars together, if some have no label of their own.
    pub fn thread(&self) -> Option<Extent> {
        let first = self.bars.first()?.bar.extent;
        let last = self.bars.last()?.bar.extent;
        let is_needed = self.bars.iter().any(|bar| bar.label.is_none());
        is_needed.then_some(Extent { left: first.left, right: last.right })
    }

    fn left(&self) -> f64 {
        self.bars.first().map_or(0.0, |bar| bar.extent().left)
    }

    fn is_tall(&self) -> bool {
        self.bars.iter().filter_map(|bar| bar.label).any(|label| label.side == Side::Above)
    }

    /// What no other reservation in its lane may touch.
    fn taken(&self) -> Vec<Extent> {
        self.bars.iter().map(PlacedBar::extent).chain(self.thread()).collect()
    }
}

/// Widens bars that could not be seen, and joins those that then overlap.
fn visible(bars: &[Bar]) -> Vec<Bar> {
    let mut joined: Vec<Bar> = Vec::new();
    for bar in bars {
        let left = bar.extent.left.min(WIDTH - NARROWEST_BAR);
        let right = bar.extent.right.max(left + NARROWEST_BAR);
        match joined.last_mut() {
            Some(last) if left < last.extent.right => last.extent.right = right,
            _ => joined.push(Bar { extent: Extent { left, right }, ..*bar }),
        }
    }
    joined
}

fn inside(bar: &Bar) -> Option<Label> {
    let fits = bar.label_width + 2.0 * PADDING <= bar.extent.width();
    fits.then_some(Label { side: Side::Inside, extent: bar.extent })
}

fn after(bar: &Bar, room: Extent) -> Option<Label> {
    let left = bar.extent.right;
    let extent = Extent { left, right: left + PADDING + bar.label_width };
    (extent.right + PADDING <= room.right).then_some(Label { side: Side::After, extent })
}

fn before(bar: &Bar, room: Extent) -> Option<Label> {
    let right = bar.extent.left;
    let extent = Extent { left: right - PADDING - bar.label_width, right };
    (extent.left >= room.left).then_some(Label { side: Side::Before, extent })
}

fn above(bar: &Bar) -> Label {
    let left = bar.extent.left;
    Label { side: Side::Above, extent: Extent { left, right: left + PADDING + bar.label_width } }
}

/// One row of a chart.
#[derive(Default)]
pub struct Lane {
    pub series: Vec<Series>,
    taken: Vec<Extent>,
}

impl Lane {
    pub fn is_tall(&self) -> bool {
        self.series.iter().any(Series::is_tall)
    }

    fn has_room_for(&self, wanted: &[Extent]) -> bool {
        let is_clear_of =
            |a: &Extent, b: &Extent| a.right + GAP <= b.left || b.right + GAP <= a.left;
        // A thread comes last and covers most, so the search usually ends at once.
        wanted.iter().rev().all(|a| self.taken.iter().rev().all(|b| is_clear_of(a, b)))
    }

    fn add(&mut self, series: Series) {
        self.taken.extend(series.taken());
        self.series.push(series);
    }
}

/// Puts each series in the first lane that has room for it.
pub fn pack(mut all: Vec<Series>) -> Vec<Lane> {
    // Those that repeat go to the top. Taking the rest from left to right needs the fewest lanes.
    all.sort_by_key(|series| (series.bars.len() == 1, series.left() as i64));
    let mut lanes: Vec<Lane> = Vec::new();
    for series in all {
        let wanted = series.taken();
        match lanes.iter_mut().find(|lane| lane.has_room_for(&wanted)) {
            Some(lane) => lane.add(series),
            None => lanes.push(Lane { series: vec![series], taken: wanted }),
        }
    }
    lanes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn series(lefts: impl IntoIterator<Item = u32>, width: f64) -> Series {
        let bar = |left: u32| {
            let extent = Extent { left: left.into(), right: f64::from(left) + width };
            Bar { window: 0, extent, label_width: 100.0 }
        };
        Series::new(&lefts.into_iter().map(bar).collect::<Vec<_>>())
    }

    fn sides(series: &Series) -> Vec<Option<Side>> {
        series.bars.iter().map(|bar| bar.label.map(|label| label.side)).collect()
    }

    #[test]
    fn a_label_goes_in_its_bar_or_else_after_it_or_else_before_it() {
        assert_eq!(sides(&series([0], 200.0)), [Some(Side::Inside)]);
        assert_eq!(sides(&series([0], 20.0)), [Some(Side::After)]);
        assert_eq!(sides(&series([950], 20.0)), [Some(Side::Before)]);
    }

    #[test]
    fn bars_that_are_too_close_for_a_label_each_are_tied_together() {
        let close = series([0, 50], 10.0);
        assert_eq!(sides(&close), [None, Some(Side::After)]);
        assert_eq!(close.thread(), Some(Extent { left: 0.0, right: 60.0 }));
        assert_eq!(series([0, 500], 10.0).thread(), None);
    }

    #[test]
    fn a_series_that_fills_its_lane_has_its_label_above() {
        let daily = series((0..1000).step_by(50), 10.0);
        assert_eq!(sides(&daily)[0], Some(Side::Above));
    }

    #[test]
    fn windows_that_are_too_close_to_tell_apart_become_one_bar() {
        assert_eq!(sides(&series(0..900, 0.1)), [Some(Side::Inside)]);
    }

    #[test]
    fn a_lane_is_shared_only_where_the_labels_are_clear_too() {
        assert_eq!(pack(vec![series([0], 10.0), series([200], 10.0)]).len(), 1);
        assert_eq!(pack(vec![series([0], 10.0), series([60], 10.0)]).len(), 2);
    }
}
