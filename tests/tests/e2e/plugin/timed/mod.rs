//! Lead times, notices and stored drains, with a controller that may evict.

mod class;
mod delivery;
pub(super) mod messages;
mod notebooks;
pub(super) mod receiver;
mod renewal;
mod rights;
mod routes;
mod rules;
mod soak;
mod ticket;
mod upgrade;

use super::*;
use reserve_tests::{Webhook, WebhookOptions, objects::condition};

const LEAVE_BY: &str = "nodereserve.dev/leave-by";

/// A site with the webhook. With a fixed identity, a restart need not wait out the Lease.
pub(super) struct Controlled {
    /// Declared first, so that it ends before the next test gets the cluster.
    pub webhook: Webhook,
    site: Site,
}

impl Deref for Controlled {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Controlled {
    pub fn with_nodes(names: &[&str]) -> Controlled {
        Controlled::start(Site::with_nodes(names), Webhook::options().scheduled_drain())
    }

    pub fn start(site: Site, options: WebhookOptions) -> Controlled {
        let webhook = options.args("--identity first").start(&site);
        eventually("a leader", || webhook.metric("reserve_leader", &[]) == 1.0);
        Controlled { webhook, site }
    }
}

impl Site {
    /// The messages of the Events about the object called `name`.
    pub(super) fn events(&self, name: &str, reason: &str) -> Vec<String> {
        let events = self
            .list("events", &format!("?fieldSelector=involvedObject.name={name},reason={reason}"));
        events.iter().map(|event| text(&event["message"]).into()).collect()
    }

    #[track_caller]
    pub(super) fn announces(&self, name: &str, reason: &str, words: &str) -> String {
        eventually(&format!("an Event {reason} about {name} that says {words:?}"), || {
            self.events(name, reason).into_iter().find(|it| it.contains(words))
        })
    }

    #[track_caller]
    pub(super) fn reaches(&self, name: &str, kind: &str, reason: &str) -> Value {
        eventually(&format!("{name} to have the condition {kind} with reason {reason}"), || {
            condition(&self.get("nres", name), kind).filter(|it| it["reason"] == reason).cloned()
        })
    }

    /// Binds one of the chart's roles, and waits until `user` may do `verb`.
    pub(super) fn bind(&self, user: &str, role: &str, verb: &str) {
        self.kubectl(&format!(
            "create clusterrolebinding {user}-{role} --clusterrole {role} --user {user}"
        ))
        .expect(0);
        eventually("the binding", || {
            self.kubectl(&format!("auth can-i {verb} -A --as {user}")).code == 0
        });
    }

    pub(super) fn leave_by(&self, pod: &str) -> Option<Timestamp> {
        text(&self.get("pod", pod)["metadata"]["annotations"][LEAVE_BY]).parse().ok()
    }

    /// When the API server evicted a pod made by [`lingering`].
    fn evicted_at(&self, pod: &str) -> Option<Timestamp> {
        condition(&self.get("pod", pod), "DisruptionTarget")
            .map(|it| time(&it["lastTransitionTime"]))
    }

    /// Waits until the reservation records that the pod has been told, and gives when.
    #[track_caller]
    pub(super) fn told_at(&self, name: &str, pod: &str) -> Timestamp {
        let uid = self.get("pod", pod)["metadata"]["uid"].take();
        eventually(&format!("{pod} to be told"), || {
            let told = self.get("nres", name)["status"]["told"].take();
            items(&told)
                .iter()
                .find(|it| items(&it["pods"]).contains(&uid))
                .map(|it| time(&it["at"]))
        })
    }
}

pub(super) fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap_or_else(|_| panic!("{value} is no time"))
}

pub(super) fn sleep_until(time: Timestamp) {
    std::thread::sleep(time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
}

pub(super) fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// A pod that needs no consent, stops in a second, and whose object outlasts its eviction.
fn lingering(name: &str, node: &str) -> Pod {
    let pod = managed("guests", name).on(node).spec(json!({"terminationGracePeriodSeconds": 1}));
    pod.with(json!({"metadata": {"finalizers": ["example.org/keep"]}}))
}
