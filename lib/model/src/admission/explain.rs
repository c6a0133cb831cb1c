//! Why a pod does or does not reach each reservation's nodes, from the webhook's own decisions.

use super::{Index, PodRequest, Route, gates::Gate};
use crate::{
    k8s::{Node, Pod, Taint, Toleration},
    pods::{Role, Waiting, role, unfit},
    reservation::{Mode, Placement, Window, held_label, required_holder},
    text,
};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// What was explained, such as `Deployment team-a/web`.
    pub subject: String,
    /// The node that it is already on, or names.
    pub node: Option<String>,
    /// Whether the webhook leaves it alone.
    pub exempt: bool,
    /// What the webhook would add, were the pod created now.
    pub adds: Vec<String>,
    /// The message with which it would be refused.
    pub denial: Option<String>,
    /// Why it has to be created again, if it does.
    pub stuck: Option<String>,
    pub reservations: Vec<Fit>,
}

/// How a pod stands with one reservation.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fit {
    pub name: String,
    pub admitted: bool,
    /// The rule that admits it, counted from 1.
    pub rule: Option<usize>,
    pub placement: Option<Placement>,
    pub steered: bool,
    /// Whether it is lent to, while the nodes are idle.
    pub borrower: bool,
    /// The rule that matched, or what each rule misses.
    pub reasons: Vec<String>,
    /// How many nodes the reservation has.
    pub nodes: usize,
    /// How many of them the pod's own selector and affinity rule out.
    pub unselected_nodes: usize,
    pub kept_off_by: Vec<Obstruction>,
    /// The current window, or the next.
    pub window: Option<Window>,
    pub contact: Option<String>,
    /// The last two in words.
    #[serde(skip)]
    pub until: String,
}

/// A taint that the pod would still not tolerate.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Obstruction {
    pub taint: String,
    /// On how many of the reservation's nodes.
    pub nodes: usize,
    /// False for a taint that someone else put there.
    pub ours: bool,
    pub near_miss: Option<String>,
}

impl Index {
    /// `pod` as if its creator asked for it now. `pending` are the pods that have no node.
    pub fn explain(
        &self,
        subject: String,
        pod: &Pod,
        user: &str,
        pending: &[Pod],
        now: jiff::Timestamp,
    ) -> Explanation {
        // A borrower that has been scheduled did not name its node.
        let mut unbound = pod.clone();
        unbound.spec.node_name.retain(|_| pod.meta.uid.is_empty() || unfit(pod, false).is_some());
        let request = PodRequest { pod: &unbound, old: None, user, now };
        let mutation = self.mutate(&request);
        let mut adds: Vec<_> =
            mutation.tolerations.iter().map(|each| format!("toleration {each}")).collect();
        if !mutation.required.is_empty() {
            let sets = mutation.required.iter().map(|nodes| text::join(*nodes, ","));
            adds.push(format!("required node affinity {}", text::join(sets, " or ")));
        }
        for nodes in &mutation.preferred {
            adds.push(format!("preferred node affinity {}", text::join(*nodes, ",")));
        }
        adds.extend(
            mutation
                .avoided
                .iter()
                .map(|it| format!("required node affinity {} DoesNotExist", it.key)),
        );

        let mut patched = unbound.clone();
        patched.spec.tolerate(mutation.tolerations.iter().cloned());
        let mut verdict = self.validate(&PodRequest { pod: &patched, ..request });
        verdict.denied.retain(|breach| !mutation.steered.contains(&breach.reservation.as_str()));
        let fit = |gate: &Gate| Fit {
            steered: mutation.steered.contains(&gate.name()) || gate.is_avoided_by(pod),
            ..self.fit(gate, &patched, mutation.admitted.contains(&gate.name()), pending, now)
        };
        let ended = self.ended_requirement(pod, now).filter(|_| pod.spec.node_name.is_empty());
        Explanation {
            subject,
            node: Some(pod.spec.node_name.clone()).filter(|node| !node.is_empty()),
            exempt: matches!(self.route(&request), Route::Exempt),
            adds,
            denial: verdict.denial(),
            stuck: ended.map(|name| format!("It was made to Require the nodes of reservation {name}, which has ended, so it can never be scheduled. Delete it, so that it is made again.")),
reservations: self.gates.iter().map(fit).collect(),
        }
    }

    fn fit(
        &self,
        gate: &Gate,
        pod: &Pod,
        admitted: bool,
        pending: &[Pod],
        now: jiff::Timestamp,
    ) -> Fit {
        let namespace = &self.namespaces;
        let matched = gate.spec().and_then(|spec| spec.admits(pod, namespace));
        let mut reasons = match (&gate.reservation.spec, matched) {
            (Err(why), _) => vec![format!("it is unreadable, and admits nobody: {why}")],
            (Ok(spec), _) if spec.mode == Mode::Closed => {
                vec!["it is closed, and admits nobody".into()]
            }
            (Ok(_), Some((index, rule))) => vec![format!("rule {} matches: {rule}", index + 1)],
            (Ok(spec), None) => (spec.admit.iter().zip(1..))
                .filter_map(|(rule, number)| {
                    Some(format!("rule {number} {}", rule.miss(pod, namespace)?))
                })
                .collect(),
        };
        let lender = gate.spec().filter(|spec| !spec.lend.is_empty() && !spec.has_ended(now));
        let why_not = unfit(pod, pod.meta.uid.is_empty());
        let borrower = why_not.is_none()
            && lender.is_some_and(|it| role(pod, Some(it), namespace) == Role::Borrower);
        reasons.extend(lender.and_then(|spec| Some(match why_not {
_ if matched.is_some() => Waiting::power(pod).map(|_| "it cannot preempt every borrower, so those block while it is Pending".into())?,
_ if !spec.lends_to(pod, namespace) => format!("it is no borrower, since the nodes are lent only to {}", text::some(&spec.lend, 3)),
Some(why) => format!("it is no borrower, since {why}"),
None => match Waiting::among(pending, spec, namespace).behind(pod) {
Some(waiting) => format!("it is a borrower, and blocks, since {waiting} is admitted, Pending and cannot preempt it"),
None => "it is a borrower, and is preempted when an admitted pod needs the room".into(), }, })));
        let window = gate.spec().and_then(|spec| spec.window(now));
        reasons.extend(gate.spec().and_then(|spec| {
            match (window, spec.bounds().1) {
                (Some(window), _) => window
                    .start
                    .filter(|it| now < *it)
                    .map(|it| format!("it starts {}", spec.moment(it))),
                (None, end) => Some(format!("it ended {}", spec.moment(end?.min(now)))),
            }
        }));

        let member = |node: &&Node| match gate.spec() {
            Some(spec) => spec.nodes.selects(node) && !spec.spares(node),
            None => node.meta.labels.has(&gate.elsewhere.key),
        };
        let nodes: Vec<_> = self.nodes().map(|node| &**node).filter(member).collect();
        let own = gate.spec().map(|spec| spec.barrier(gate.name())).unwrap_or_default();
        // A pool at zero has no node to show the taint that its nodes will have.
        let mut taints: BTreeMap<Taint, usize> =
            own.iter().filter(|_| nodes.is_empty()).map(|t| (t.clone(), 0)).collect();
        for taint in nodes.iter().flat_map(|node| node.barriers()) {
            *taints.entry(Taint { time_added: None, ..taint }).or_default() += 1;
        }
        taints.retain(|taint, _| !Toleration::any(&pod.spec.tolerations, taint));
        let obstruction = |(taint, nodes): (Taint, usize)| Obstruction {
            ours: own.contains(&taint) || taint.has_our_key(),
            near_miss: pod.spec.tolerations.iter().find_map(|each| near_miss(each, &taint)),
            taint: taint.to_string(),
            nodes,
        };
        let matched = matched.filter(|_| admitted);
        // The affinity that we gave it is not its own.
        let is_unselected = |node: &Node| {
            let lacks = |name: &str| !node.meta.labels.has(&held_label(name));
            !pod.spec.selects(node) && required_holder(pod, lacks).is_none()
        };
        Fit {
            name: gate.name().into(),
            admitted,
            rule: matched.map(|(index, _)| index + 1),
            placement: matched.map(|(_, rule)| rule.placement.unwrap_or_default()),
            steered: false,
            borrower,
            window,
            contact: gate.spec().and_then(|spec| spec.contact.clone()),
            until: gate.until_and_whom(now),
            reasons,
            nodes: nodes.len(),
            unselected_nodes: nodes.iter().filter(|node| is_unselected(node)).count(),
            kept_off_by: taints.into_iter().map(obstruction).collect(),
        }
    }
}

/// How a toleration that looks meant for `taint` falls short of it.
fn near_miss(toleration: &Toleration, taint: &Taint) -> Option<String> {
    let letters = |key: &str| key.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let key = &toleration.key;
    if *key == taint.key {
        if !toleration.effect.is_empty() && toleration.effect != taint.effect {
            Some(format!("it tolerates the effect {}, not {}", toleration.effect, taint.effect))
        } else {
            // Every reservation's default taint shares one key, so another value is no slip.
            (!taint.has_our_key()).then(|| {
                format!("it tolerates the value {:?}, not {:?}", toleration.value, taint.value)
            })
        }
    } else if taint.dask_twin().is_some_and(|twin| twin.key == *key) {
        Some(format!("it tolerates {key}, the other spelling of Dask's key"))
    } else {
        (!key.is_empty() && strsim::damerau_levenshtein(&letters(key), &letters(&taint.key)) <= 1)
            .then(|| format!("it tolerates {key}, which is spelled differently"))
    }
}
