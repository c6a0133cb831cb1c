//! Two Dedicated reservations with overlapping times may not share a node.

use crate::{
    k8s::Node,
    reservation::{Mode, Reservation, Reservations, Spec},
    text,
    text::Command,
};
use jiff::Timestamp;
use std::collections::{BTreeMap, HashMap, HashSet};

/// A refusal for each reservation that `spec` would newly contest a node with. A contest that `old`,
/// the stored spec, already had is the node-state function's to settle.
pub fn conflicts(
    name: &str,
    spec: &Spec,
    old: Option<&Spec>,
    nodes: &[Node],
    reservations: &Reservations,
    now: Timestamp,
) -> Vec<String> {
    let clashing = |own: Option<&Spec>| -> HashMap<&str, Timestamp> {
        let others = reservations.specs().filter(|(other, _)| other.name() != name);
        others
            .filter_map(|(other, theirs)| Some((other.name(), clash(own?, theirs, now)?)))
            .collect()
    };
    let (clashes, clashed) = (clashing(Some(spec)), clashing(old));
    // One that it already met counts again if it now meets it sooner.
    let is_known =
        |other: &str| clashed.get(other).is_some_and(|known| Some(known) <= clashes.get(other));
    let [new, old] = [Some(spec), old].map(|spec| {
        spec.map(|spec| Reservation::unstored(name, spec)).into_iter().collect::<Reservations>()
    });
    let mut contested: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for node in nodes {
        for (other, _) in reservations
            .selecting(node)
            .filter(|(other, theirs)| clashes.contains_key(other.name()) && !theirs.spares(node))
        {
            let has = |own: &Reservations| own.selecting(node).any(|(_, own)| !own.spares(node));
            if has(&new) && !(has(&old) && is_known(other.name())) {
                contested.entry(other.name()).or_default().push(node.name());
            }
        }
    }
    // Two reservations of one pool clash even while it has no node.
    for (other, theirs) in
        reservations.specs().filter(|(other, _)| clashes.contains_key(other.name()))
    {
        let same_pool = |own: &Spec| !own.nodes.is_by_name() && own.nodes == theirs.nodes;
        if same_pool(spec)
            && !(old.specs().any(|(_, old)| same_pool(old)) && is_known(other.name()))
        {
            contested.entry(other.name()).or_default();
        }
    }
    let refusal = |(holder, shared): (&str, Vec<&str>)| {
        let theirs =
            reservations.get(holder).and_then(|other| other.readable()).map(|spec| &spec.nodes);
        let way = match theirs.map_or(0, |nodes| nodes.names().len().saturating_sub(shared.len())) {
            _ if theirs.is_some_and(|nodes| !nodes.is_by_name()) && !shared.is_empty() => {
                format!("change their labels so that {holder} no longer selects them")
            }
            _ if theirs.is_some_and(|nodes| nodes.amount().is_some()) => {
                format!("lower what {holder} books")
            }
            0 => format!("run `{}`, which deletes {holder}", Command::Release(holder.into())),
            rest => format!(
                "take them from {holder}, which keeps its other {}, with `{}`",
                text::count(rest, "node"),
                Command::ReleaseNodes(
                    holder.into(),
                    shared.iter().map(|node| node.to_string()).collect()
                )
            ),
        };
        let shared = if shared.is_empty() { "this pool".into() } else { text::some(shared, 5) };
        let (first, theirs) =
            (clashes[holder], reservations.get(holder).and_then(|other| other.readable()));
        let zoned = theirs.filter(|_| spec.repeat().is_none()).unwrap_or(spec);
        let skip =
            spec.window(first).and_then(|it| Some(spec.zone()?.to_datetime(it.start?).date()));
        let skip = skip.map(|date| format!(", which --skip {date} leaves out")).unwrap_or_default();
        let (about, first) =
            (text::join(theirs.map(|it| it.until_and_whom(first)), ""), zoned.moment(first));
        format!(
            "Reservation {holder} has already dedicated {shared}. Choose other nodes or times, or {way}. The first clash is {first}{skip}. {about}."
        )
    };
    contested.into_iter().map(refusal).collect()
}

fn clash(one: &Spec, other: &Spec, now: Timestamp) -> Option<Timestamp> {
    (one.mode == Mode::Dedicated && other.mode == Mode::Dedicated)
        .then(|| one.first_clash(other, now))?
}

/// Finds the conflicts that were stored all the same, and have not begun. It remembers each pair for a day.
#[derive(Default)]
pub struct Clashes {
    day: i64,
    known: HashMap<[(String, i64); 2], Option<Timestamp>>,
}

impl Clashes {
    /// By the name of each reservation that will lose a node to an older one, or overlaps itself, why.
    pub fn losers<'a>(
        &mut self,
        nodes: impl Iterator<Item = &'a Node>,
        reservations: &Reservations,
        now: Timestamp,
    ) -> BTreeMap<String, String> {
        if std::mem::replace(&mut self.day, now.as_second() / 86_400) != now.as_second() / 86_400 {
            self.known.clear();
        }
        let (mut losers, mut seen) = (BTreeMap::new(), HashSet::new());
        for node in nodes {
            let sharing: Vec<_> = reservations
                .selecting(node)
                .filter(|(_, it)| it.mode == Mode::Dedicated && !it.spares(node))
                .collect();
            if sharing.len() < 2
                || !seen.insert(sharing.iter().map(|(each, _)| each.name()).collect::<Vec<_>>())
            {
                continue;
            }
            for ((newer, own), (older, theirs)) in
                sharing.iter().flat_map(|one| sharing.iter().map(move |other| (one, other)))
            {
                if !older.is_older_than(newer) || losers.contains_key(newer.name()) {
                    continue;
                }
                let key = [newer, older].map(|each| {
                    (format!("{}/{}", each.name(), each.meta.uid), each.meta.generation)
                });
                let first = self.known.entry(key).or_insert(Some(now));
                if first.is_some_and(|first| first <= now) {
                    *first = clash(own, theirs, now);
                }
                let why = |first| {
                    format!(
                        "the older reservation {} also has {} on {}",
                        older.name(),
                        node.name(),
                        own.moment(first)
                    )
                };
                losers.extend(
                    first
                        .filter(|first| *first > now)
                        .map(|first| (newer.name().to_string(), why(first))),
                );
            }
        }
        let flawed = reservations
            .specs()
            .filter_map(|(each, spec)| Some((each.name().into(), spec.check_series(now).err()?.0)));
        losers.extend(flawed);
        losers
    }
}
