//! Merges the flags of `offer` into a policy. What is left out keeps its value, and 0 takes it back.

use super::{Approval, PolicySpec};
use crate::{
    Invalid, invalid,
    k8s::{Controller, Node, Selector, Taint},
    pods::stranded,
    reservation::{Length, Placement, Queue, Risk, Rule, StoredDrain},
};
use jiff::SignedDuration;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Offer {
    pub selector: Option<Selector>,
    pub namespaces: Vec<String>,
    pub max_gpus: Option<i32>,
    pub max_duration: Option<SignedDuration>,
    pub max_gpu_hours: Option<i32>,
    pub max_ahead: Option<SignedDuration>,
    pub max_bookings: Option<i32>,
    pub keep_free: Option<i32>,
    pub approval: Option<Approval>,
    pub lead: Option<SignedDuration>,
    pub avoid: Option<SignedDuration>,
    pub no_show: Option<SignedDuration>,
    pub placement: Option<Placement>,
    /// An empty list takes them all back.
    pub lend: Option<Vec<String>>,
    pub helpers: Option<Vec<String>>,
    pub queue: Option<Setting<Queue>>,
    pub drain: Option<Setting<StoredDrain>>,
    pub accepted_risks: Vec<Risk>,
}

/// What a flag says of a part that a template may or may not have.
#[derive(Debug, Clone, PartialEq)]
pub enum Setting<T> {
    On(T),
    Off,
}

fn set<T: Clone>(stored: &mut Option<T>, given: &Option<Setting<T>>) {
    match given {
        Some(Setting::On(value)) => *stored = Some(value.clone()),
        Some(Setting::Off) => *stored = None,
        None => {}
    }
}

fn set_count(stored: &mut Option<i32>, given: Option<i32>) {
    *stored = given.or(*stored).filter(|count| *count > 0);
}

fn set_length(stored: &mut Option<Length>, given: Option<SignedDuration>) {
    *stored = given.map_or(*stored, Length::unless_zero);
}

fn set_rule(stored: &mut Vec<Rule>, given: &Option<Vec<String>>, rule: fn(Vec<String>) -> Rule) {
    match given {
        Some(namespaces) if namespaces.is_empty() => stored.clear(),
        Some(namespaces) => *stored = vec![rule(namespaces.clone())],
        None => {}
    }
}

impl Offer {
    pub fn merge(&self, stored: Option<&PolicySpec>) -> Result<PolicySpec, Invalid> {
        let mut spec = stored.cloned().unwrap_or_default();
        match &self.selector {
            Some(selector) => spec.node_selector = selector.clone(),
            None if stored.is_none() => invalid!("say which nodes are offered: -l SELECTOR"),
            None => {}
        }
        if !self.namespaces.is_empty() {
            spec.namespaces.clone_from(&self.namespaces);
        }
        let limits = &mut spec.limits;
        set_count(&mut limits.gpus, self.max_gpus);
        set_length(&mut limits.duration, self.max_duration);
        set_count(&mut limits.gpu_hours_per_week, self.max_gpu_hours);
        set_length(&mut limits.ahead, self.max_ahead);
        set_count(&mut limits.bookings, self.max_bookings);
        set_count(&mut spec.keep_free_gpus, self.keep_free);
        spec.approval = self.approval.or(spec.approval);

        let template = &mut spec.template;
        set_length(&mut template.lead_time, self.lead);
        set_length(&mut template.avoid_time, self.avoid);
        set_length(&mut template.no_show_time, self.no_show);
        template.placement = self.placement.or(template.placement);
        set_rule(&mut template.lend, &self.lend, |namespaces| Rule {
            namespaces,
            ..Rule::default()
        });
        set_rule(&mut template.admit, &self.helpers, Rule::for_helpers);
        set(&mut template.queue, &self.queue);
        set(&mut template.drain, &self.drain);
        for risk in &self.accepted_risks {
            if !template.accepted_risks.contains(risk) {
                template.accepted_risks.push(*risk);
            }
        }
        spec.check().map(|()| spec)
    }
}

impl PolicySpec {
    pub fn has_in_its_pool(&self, node: &Node) -> bool {
        self.node_selector.matches(&node.meta.labels)
    }

    /// What its author should know of the change from `old`.
    pub fn warnings(&self, old: Option<&Self>) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.template.drain.is_some() && self.approval != Some(Approval::Always) {
            warnings.push(
                "Tenants can have others' pods evicted, by booking their nodes. With --approval \
                 always, a person decides each time."
                    .into(),
            );
        }
        let loses_its_drain =
            |old: &Self| old.template.drain.is_some() && self.template.drain.is_none();
        if old.is_some_and(loses_its_drain) {
            warnings.push("Bookings that have been granted lose their drain too.".into());
        } else if old.is_some_and(|old| old.template != self.template) {
            warnings.push("Bookings that have been granted keep the terms that they got.".into());
        }
        warnings
    }

    /// Refuses a pool on which a booking's taint would keep a driver or a network plugin from
    /// starting again. No tenant could mend that, so it is checked when the pool is offered.
    pub fn check_daemon_sets(
        &self,
        pool: &[&Node],
        daemon_sets: &[Controller],
    ) -> Result<(), Invalid> {
        if self.template.accepted_risks.contains(&Risk::StrandsDaemonSet) {
            return Ok(());
        }
        let booked = |node: &&Node| {
            let mut booked = Node::clone(node);
            booked.spec.taints.push(Taint::reserved("any-booking"));
            booked
        };
        let after: Vec<_> = pool.iter().map(booked).collect();
        let pairs: Vec<_> = pool.iter().copied().zip(&after).collect();
        if let Some(vital) = stranded(daemon_sets, &pairs).iter().find(|it| it.role.is_some()) {
            invalid!(
                "the DaemonSet {} could not start again on a booked node: give it a toleration of \
                 nodereserve.dev/reserved with the operator Exists, or add --accept-risk \
                 StrandsDaemonSet",
                vital.daemon_set
            );
        }
        Ok(())
    }
}
