//! Whether a pod, an update or a binding may go ahead.

use super::{
    Index, PodRequest, Route,
    gates::{Gate, Pass},
};
use crate::{
    hold::{self, record::Record},
    k8s::{Node, Pod, Taint, Toleration},
    reservation::{Mode, StrangerPolicy},
    text,
};
use jiff::Timestamp;

/// Every way in that a request has, and what follows from each.
#[derive(Debug, Default)]
pub struct Verdict {
    pub denied: Vec<Breach>,
    /// Breaches of reservations whose policy is `Warn`.
    pub warned: Vec<Breach>,
    /// A debugging pod for this node: the denials lapse if the requester may patch that node.
    pub unless_may_patch: Option<String>,
}

/// A stranger's way onto one reservation's nodes.
#[derive(Debug, Clone, PartialEq)]
pub struct Breach {
    pub reservation: String,
    pub way: WayIn,
    /// The node, if the pod can run on no other.
    pub only_node: Option<String>,
    /// Whom the nodes are for, and why.
    about: String,
    /// Until when, and whom to ask.
    until: String,
}

/// In words, what to change.
#[derive(Debug, Clone, PartialEq, derive_more::Display)]
pub enum WayIn {
    #[display("Remove spec.nodeName, or name another node than {_0}")]
    NodeName(String),
    #[display("Keep the DaemonSet off node {_0}, or drop its request for an accelerator")]
    DaemonSet(String),
    #[display("Bind it to another node than {_0}")]
    Binding(String),
    #[display("Remove its toleration of {_0}")]
    Toleration(Taint),
    /// It tolerates the nodes, and lacks the affinity that would keep it off them.
    #[display(
        "Narrow its tolerations, or add `{_0} DoesNotExist` to every term of its required node affinity"
    )]
    Unsteered(String),
    #[display("Do not add this toleration, which would let it onto those nodes")]
    Update,
}

impl Verdict {
    fn note(&mut self, gate: &Gate, way: WayIn, now: Timestamp) {
        let mut about = match gate.spec() {
            None => "its nodes admit nobody".into(),
            Some(spec) if spec.mode == Mode::Closed => "its nodes are closed to new pods".into(),
            Some(spec) => format!("its nodes are for {}", text::some(&spec.admit, 3)),
        };
        about.extend(
            gate.spec().and_then(|it| it.reason.as_ref()).map(|it| format!(". Reason: {it}")),
        );
        let only_node = if let WayIn::NodeName(node) = &way { Some(node.clone()) } else { None };
        let breach = Breach {
            reservation: gate.name().into(),
            way,
            only_node,
            about: text::inert(&about),
            until: gate.until_and_whom(now),
        };
        let warns = gate.policy() == StrangerPolicy::Warn;
        if warns { self.warned.push(breach) } else { self.denied.push(breach) }
    }

    /// The message of the 403, if it is a denial.
    pub fn denial(&self) -> Option<String> {
        let (Breach { reservation, about, until, way, .. }, others) = self.denied.split_first()?;
        let others = text::listed(others.iter().map(|each| &each.reservation), 5);
        let also = others.map(|names| format!(" Also refused by {names}.")).unwrap_or_default();
        Some(format!(
            "reservation {reservation} does not admit this pod: {about}. {until}. {way}.{also}"
        ))
    }

    pub fn warning(&self) -> Option<String> {
        let names = text::listed(self.warned.iter().map(|each| &each.reservation), 3)?;
        Some(format!(
            "this pod may run on the nodes of reservation {names}, which does not admit it. {}",
            self.warned[0].until
        ))
    }
}

/// Controllers act for tenants, so their own rights prove nothing.
fn is_controller(user: &str) -> bool {
    user == "system:kube-controller-manager"
        || ["kube-system:", "openshift-infra:"].iter().any(|namespace| {
            user.strip_prefix("system:serviceaccount:")
                .is_some_and(|account| account.starts_with(namespace))
        })
}

impl Index {
    /// Judges a pod that is being created or updated, after every mutation.
    pub fn validate(&self, request: &PodRequest) -> Verdict {
        let PodRequest { pod, old, user, now } = *request;
        let mut verdict = Verdict::default();
        if old.is_some_and(|old| !pod.spec.node_name.is_empty() || !gains_toleration(old, pod)) {
            return verdict;
        }
        match self.route(request) {
            Route::Exempt => {}
            Route::Named(node) => {
                self.barring(pod, node, now)
                    .for_each(|gate| verdict.note(gate, WayIn::NodeName(node.into()), now));
                let debugs =
                    pod.spec.host_pid && pod.meta.controller().is_none() && !is_controller(user);
                verdict.unless_may_patch = debugs.then(|| node.into());
            }
            Route::Pinned(node) => {
                self.passed_on(pod, node, now)
                    .for_each(|gate| verdict.note(gate, WayIn::DaemonSet(node.into()), now));
            }
            Route::Scheduled => {
                let admitted = self.gates.admitting(pod, &self.namespaces, now);
                let passed = self.gates.passed(&pod.spec.tolerations, &admitted, now);
                for (gate, pass) in passed.into_iter().filter(|(gate, _)| gate.is_enforced(now)) {
                    match pass {
                        Pass::Exact(taint) if old.is_none() && gate.refuses(&pass, now) => {
                            verdict.note(gate, WayIn::Toleration(taint.clone()), now);
                        }
                        _ if gate.is_avoided_by(pod) => {}
                        _ => match old.map(|old| &old.spec.tolerations) {
                            None => verdict.note(
                                gate,
                                WayIn::Unsteered(gate.elsewhere.key.clone()),
                                now,
                            ),
                            Some(old) if gate.is_opened(old, &pod.spec.tolerations) => {
                                verdict.note(gate, WayIn::Update, now)
                            }
                            Some(_) => {}
                        },
                    }
                }
                for breach in &mut verdict.denied {
                    breach.only_node = pod.spec.only_node().map(String::from);
                }
            }
        }
        verdict
    }

    /// Whether a binding to `node` has to be judged, which takes the pod.
    pub fn guards(&self, namespace: &str, node: &str, now: Timestamp) -> bool {
        !self.exemptions.covers(namespace) && !self.holding(node, now).is_empty()
    }

    /// Denies only a binding that no scheduler would make: a scheduler would retry it for ever.
    pub fn validate_binding(&self, pod: &Pod, node: &str, now: Timestamp) -> Verdict {
        let mut verdict = Verdict::default();
        let Some(cached) = self.node(node) else { return verdict };
        let (record, barriers) = (Record::of(cached).unwrap_or_default(), cached.barriers());
        let repels = |taint: &Taint| {
            barriers.iter().any(|own| own.same(taint))
                && !Toleration::any(&pod.spec.tolerations, taint)
        };
        for gate in self.barring(pod, node, now) {
            let holder = record.holders.get(gate.name());
            if holder.is_some_and(|holder| holder.wants.barrier().iter().any(repels)) {
                verdict.note(gate, WayIn::Binding(node.into()), now);
            }
        }
        verdict
    }

    fn holding(&self, name: &str, now: Timestamp) -> Vec<&Gate> {
        // A pod can name a node before it registers.
        let unregistered = Node::named(name);
        let node = self.node(name).unwrap_or(&unregistered);
        let (holders, _) =
            hold::holders(node, &Record::of(node).unwrap_or_default(), self.reservations(), now);
        holders.iter().filter_map(|holder| self.gates.get(holder.name())).collect()
    }

    /// The holders of `node` that a scheduler would let `pod` past, though it is a stranger.
    pub(super) fn passed_on<'a>(
        &'a self,
        pod: &Pod,
        node: &str,
        now: Timestamp,
    ) -> impl Iterator<Item = &'a Gate> {
        self.barring(pod, node, now).filter(|gate| {
            gate.pass(&pod.spec.tolerations, |_| true).is_some() && !gate.is_avoided_by(pod)
        })
    }

    /// The holders of `node` to which `pod` is a stranger.
    pub(super) fn barring(
        &self,
        pod: &Pod,
        node: &str,
        now: Timestamp,
    ) -> impl Iterator<Item = &Gate> {
        let admits = |gate: &Gate| {
            gate.spec().is_some_and(|spec| spec.admits(pod, &self.namespaces).is_some())
        };
        self.holding(node, now).into_iter().filter(move |gate| !admits(gate))
    }
}

/// Only a toleration that could open a reserved node counts, and Kubernetes adds others all the time.
fn gains_toleration(old: &Pod, new: &Pod) -> bool {
    let opens = |t: &Toleration| {
        matches!(t.effect.as_str(), "" | "NoSchedule")
            && (!t.key.starts_with("node.kubernetes.io/") || t.key == Taint::cordon().key)
    };
    new.spec.tolerations.iter().any(|each| opens(each) && !old.spec.tolerations.contains(each))
}
