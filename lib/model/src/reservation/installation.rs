//! The fixed names of an installation, and what its webhook configuration says about it.

pub use super::lease::Lease;

use super::{glob_matches, lease::Abilities, schema};
use crate::{
    k8s::{KubeSchedulers, Meta, Taint},
    text::{self, Trouble},
};
use serde::Deserialize;

pub const NAMESPACE: &str = "nodereserve";
/// The name of both the mutating and the validating webhook configuration.
pub const CONFIGURATION: &str = "nodereserve";
pub const SERVICE: &str = "reserve-webhook";
pub const SECRET: &str = "reserve-webhook-tls";
pub const LEASE: &str = "reserve-controller";

/// Who is never judged, and which schedulers are trusted to preempt.
#[derive(Debug, Clone, PartialEq)]
pub struct Exemptions {
    /// Names, or prefixes that end in `*`.
    pub namespaces: Vec<String>,
    /// The users under which the DaemonSet controller runs.
    pub daemon_set_controllers: Vec<String>,
    pub kube_schedulers: KubeSchedulers,
}

impl Default for Exemptions {
    fn default() -> Self {
        let controllers = [
            "system:serviceaccount:kube-system:daemon-set-controller",
            "system:kube-controller-manager",
        ];
        Self {
            namespaces: ["kube-system", "gpu-operator", "nvidia-gpu-operator"]
                .map(String::from)
                .into(),
            daemon_set_controllers: controllers.map(String::from).into(),
            kube_schedulers: KubeSchedulers::default(),
        }
    }
}

impl Exemptions {
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.iter().any(|glob| glob_matches(glob, namespace))
    }
}

/// A MutatingWebhookConfiguration or ValidatingWebhookConfiguration. The chart copies some of its
/// values into the annotations, where the plugin can read them.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Configuration {
    #[serde(rename = "metadata")]
    pub meta: Meta,
    pub webhooks: Vec<Hook>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Hook {
    pub name: String,
    pub client_config: ClientConfig,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    /// PEM, in base64.
    pub ca_bundle: String,
}

impl Configuration {
    /// The items of an annotation that is a list with commas. `None` if it is absent.
    fn list(&self, annotation: &str) -> Option<impl Iterator<Item = &str>> {
        let items = self.meta.annotations.get(annotation)?.split(',');
        Some(items.map(str::trim).filter(|item| !item.is_empty()))
    }

    /// The namespace in which the webhook is installed.
    pub fn namespace(&self) -> &str {
        self.meta.annotations.get("nodereserve.dev/namespace").unwrap_or(NAMESPACE)
    }

    pub fn version(&self) -> Option<&str> {
        self.meta.labels.get("app.kubernetes.io/version")
    }

    /// What its chart says that the webhook can do.
    pub fn abilities(&self) -> Abilities {
        let annotations = &self.meta.annotations;
        let revision = annotations.get(schema::REVISION_ANNOTATION).and_then(|it| it.parse().ok());
        Abilities {
            holder: String::new(),
            // The first revision's chart had no such annotation.
            revision: revision.unwrap_or(1),
            scheduled_drain: annotations.get("nodereserve.dev/scheduled-drain") == Some("true"),
            kueue: annotations.get("nodereserve.dev/kueue") == Some("true"),
            bookings: annotations.get("nodereserve.dev/bookings") == Some("true"),
        }
    }

    pub fn exemptions(&self) -> Exemptions {
        let mut exemptions = Exemptions::default();
        match self.list("nodereserve.dev/exempt-namespaces") {
            Some(listed) => exemptions.namespaces = listed.map(String::from).collect(),
            None => exemptions.namespaces.push(self.namespace().into()),
        }
        if let Some(listed) = self.list("nodereserve.dev/kube-schedulers") {
            exemptions.kube_schedulers = KubeSchedulers(listed.map(String::from).collect());
        }
        exemptions
    }

    /// The warning for taints whose tolerations would get through while the webhook is down.
    pub fn unguarded(&self, taints: &[Taint]) -> Option<Trouble> {
        let unguarded = taints.iter().filter(|taint| !self.guards(taint));
        let keys = text::join(unguarded.map(|taint| &taint.key), ", ");
        if keys.is_empty() {
            return None;
        }
        Some(Trouble {
            detail: format!(
                "{keys} is not in the chart's taintKeys, so a stranger who tolerates it gets in \
                 while the webhook is down"
            ),
            remedy: "Add it to taintKeys and upgrade the chart.".into(),
        })
    }

    /// Whether a pod that tolerates `taint` is sent to the hook that fails closed.
    fn guards(&self, taint: &Taint) -> bool {
        let mut listed = self.list("nodereserve.dev/taint-keys").into_iter().flatten();
        taint.has_our_key() || listed.any(|key| key == taint.key)
    }
}
