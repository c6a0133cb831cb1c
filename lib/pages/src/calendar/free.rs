//! What is free of one pool: a figure for each column, and a graph of the hours between.

use super::axis::{Axis, Column, Extent, WIDTH, scaled};
use jiff::Timestamp;
use maud::{Markup, html};
use reserve_model::{
    text,
    timeline::{Free, FreeOverTime},
};
use std::fmt::Write;

/// The height of the graph in its own units.
const FULL: f64 = 100.0;
/// The narrowest step of the graph, in pixels. It bounds the graph's size, however many windows.
const NARROWEST_STEP: f64 = 0.5;

/// A pool is counted in GPUs, or in nodes if it has none.
#[derive(Clone, Copy)]
pub struct Supply<'a> {
    pub total: &'a Free,
    pub free: &'a FreeOverTime,
    pub unusable_nodes: usize,
}

struct Step {
    extent: Extent,
    /// `None` if it is unknown.
    free: Option<i64>,
}

impl Supply<'_> {
    pub fn noun(&self) -> &'static str {
        if self.total.gpus > 0 { "GPU" } else { "node" }
    }

    pub fn size(&self) -> i64 {
        self.count(self.total)
    }

    fn count(&self, free: &Free) -> i64 {
        if self.total.gpus > 0 { free.gpus } else { free.nodes as i64 }
    }

    fn known(&self, free: Free) -> Option<i64> {
        (!free.unknown).then(|| self.count(&free))
    }

    /// `None` if it is unknown.
    pub fn free_at(&self, time: Timestamp) -> Option<i64> {
        self.known(self.free.during(time, Timestamp::MAX).next()?)
    }

    /// The least that is free at any time in `column`. `None` if it is unknown.
    pub fn free_throughout(&self, column: &Column, axis: &Axis) -> Option<i64> {
        let span = axis.covered_part(column);
        self.known(self.free.least(span.from, span.until)?)
    }

    /// `32 GPUs on 8 nodes`.
    pub fn description(&self) -> String {
        let nodes = text::count(self.total.nodes, "node");
        let size = match text::counted(self.total.gpus as usize, "GPU") {
            Some(gpus) => format!("{gpus} on {nodes}"),
            None => nodes,
        };
        match text::counted(self.unusable_nodes, "node") {
            Some(unusable) => format!("{size}; {unusable} cannot be used now"),
            None => size,
        }
    }

    fn level(&self, free: Option<i64>) -> &'static str {
        match free {
            None => "unknown",
            Some(0) => "none-free",
            Some(free) if free == self.size() => "all-free",
            Some(_) => "some-free",
        }
    }

    pub fn figures(&self, axis: &Axis) -> Markup {
        html! {
            svg.figures {
                @for column in &axis.columns {
                    @let extent = axis.extent(column.span);
                    @let free = self.free_throughout(column, axis);
                    g.(self.level(free)) {
                        rect.mark x=(scaled(extent.left + 1.5)) y="1"
                            width=(scaled((extent.width() - 3.0).max(0.0))) height="24" rx="4" {}
                        text x=(scaled(extent.middle())) y="18" { (figure(free)) }
                    }
                }
            }
        }
    }

    pub fn graph(&self, axis: &Axis) -> Markup {
        let steps = self.steps(axis);
        let unknown = steps.iter().filter(|step| step.free.is_none());
        html! {
            svg.graph {
                svg viewBox=(format!("0 0 {WIDTH} {FULL}")) preserveAspectRatio="none" {
                    path d=(self.outline(&steps)) {}
                }
                @for Step { extent, .. } in unknown {
                    g.unknown {
                        rect.mark x=(scaled(extent.left)) width=(scaled(extent.width()))
                            height="100%" {}
                    }
                }
            }
        }
    }

    /// Where several changes fall within one step, it shows the least that is free.
    fn steps(&self, axis: &Axis) -> Vec<Step> {
        let mut steps: Vec<Step> = Vec::new();
        for span in self.free.iter() {
            let extent = Extent { left: axis.x(span.start), right: axis.x(span.end) };
            let free = self.known(*span);
            match steps.last_mut() {
                Some(last) if last.free == free || last.swallows(extent) => {
                    last.extent.right = extent.right;
                    last.free = last.free.min(free);
                }
                _ => steps.push(Step { extent, free }),
            }
        }
        steps
    }

    fn outline(&self, steps: &[Step]) -> String {
        let left = steps.first().map_or(0.0, |step| step.extent.left);
        let mut path = format!("M{left:.1} {FULL}");
        for step in steps {
            let share = step.free.unwrap_or(0) as f64 / self.size().max(1) as f64;
            let _ = write!(path, "V{:.1}H{:.1}", FULL * (1.0 - share), step.extent.right);
        }
        format!("{path}V{FULL}Z")
    }
}

impl Step {
    /// Whether it and the `next` are both too narrow to be seen alone.
    fn swallows(&self, next: Extent) -> bool {
        self.extent.width() < NARROWEST_STEP && next.width() < NARROWEST_STEP
    }
}

/// At most four characters, which is what the narrowest column holds. It never rounds up.
fn figure(free: Option<i64>) -> String {
    match free {
        None => "?".into(),
        Some(free @ 10_000..) => format!("{}k", free / 1000),
        Some(free) => free.to_string(),
    }
}
