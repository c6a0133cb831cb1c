//! Whether a node may leave: closed, empty and clear, all at this moment.

use crate::{
    gpu::{NodeVerdict, Verdict},
    hold::{Member, NodeState},
    k8s::Node,
    pods::NodeReport,
    reservation::{Handover, Spec},
    text,
};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    HandedOver,
    /// Signed off before, and since then deleted or switched off.
    Earlier,
    Blocked,
    Unknown,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SignOff {
    pub name: String,
    pub result: Outcome,
    pub handed_over: bool,
    pub reasons: Vec<String>,
    pub handover: Option<Handover>,
    /// Whether the node exists, and no stored proof is of this very node.
    #[serde(skip)]
    unproved: bool,
}

impl SignOff {
    /// `seen` is the node and its pods, if it exists. `gpus` is the verdict on that very node, if it was probed.
    pub fn judge(
        spec: &Spec,
        member: &Member,
        seen: Option<(&Node, &NodeReport)>,
        gpus: Option<&NodeVerdict>,
        (signer, now): (&str, Timestamp),
    ) -> Self {
        let of = |result, reasons: Vec<String>, handover: Option<Handover>| Self {
            name: member.name.clone(),
            result,
            handed_over: handover.is_some(),
            reasons,
            handover,
            unproved: member.present && member.handover.is_none(),
        };
        let unseen = |reasons| match &member.handover {
            Some(earlier) if seen.is_none_or(|(node, _)| !node.status.conditions.ready) => {
                of(Outcome::Earlier, reasons, Some(earlier.clone()))
            }
            _ => of(Outcome::Unknown, reasons, None),
        };
        let Some((node, pods)) = seen else {
            return unseen(member.notes.iter().map(ToString::to_string).collect());
        };
        let blocking: Vec<_> = pods.blocking().map(|pod| pod.path()).collect();
        let mut blocks = Vec::new();
        if member.state != NodeState::Held {
            let why = if member.notes.is_empty() {
                "the reservation is not in force".into()
            } else {
                text::join(&member.notes, "; ")
            };
            blocks.push(format!("not closed: {why}"));
        }
        blocks.extend((!blocking.is_empty()).then(|| {
            format!("{}: {}", text::count(blocking.len(), "blocking pod"), text::some(&blocking, 2))
        }));
        blocks.extend(
            gpus.filter(|gpus| gpus.verdict == Verdict::Busy)
                .map(|gpus| format!("GPUs busy: {}", text::some(&gpus.reasons, 3))),
        );
        match (pods.empty, gpus) {
            _ if !blocks.is_empty() => of(Outcome::Blocked, blocks, None),
            (Some(true), Some(gpus)) if gpus.verdict == Verdict::Clear => {
                let how =
                    if spec.cordons() && node.spec.unschedulable { "cordon" } else { "taint" };
                let staying = text::count(pods.pods.len(), "DaemonSet, mirror or finished pod");
                let mut evidence =
                    vec![format!("closed by {how}"), format!("no blocking pod ({staying} stay)")];
                evidence.extend(gpus.reasons.iter().cloned());
                evidence.extend(gpus.route.iter().map(|route| format!("seen by {route}")));
                evidence.push(format!("signed off by {signer}"));
                let (uid, node) = (node.meta.uid.clone(), node.name().into());
                let proof = Handover { node, uid, time: now, evidence };
                of(Outcome::HandedOver, proof.evidence.clone(), Some(proof))
            }
            (None, _) => {
                unseen(vec!["its pods could not be listed: check your RBAC permissions".into()])
            }
            (_, Some(gpus)) => unseen(gpus.reasons.clone()),
            (_, None) => {
                unseen(vec!["it changed while it was being checked: run this again".into()])
            }
        }
    }
}

/// The stored proofs after `judged`: new ones added, and those that were just disproved withdrawn.
pub fn recorded(mut stored: Vec<Handover>, judged: &[SignOff]) -> Vec<Handover> {
    for node in judged.iter().filter(|node| {
        node.unproved || matches!(node.result, Outcome::HandedOver | Outcome::Blocked)
    }) {
        stored.retain(|proof| proof.node != node.name);
        stored.extend(node.handover.clone());
    }
    stored.sort_by(|a, b| a.node.cmp(&b.node));
    stored
}
