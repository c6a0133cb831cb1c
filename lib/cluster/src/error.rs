//! Why a request failed, and what to do about it.

use serde::Deserialize;
use std::time::Duration;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("{message}{}", remedy(*code, message))]
    Refused {
        code: u16,
        message: String,
        /// The reason and message of each of the Status's causes.
        causes: Vec<(String, String)>,
        retry_after: Option<Duration>,
    },
    #[error(
        "cannot reach the cluster at {server}: {why}. Check that it is up, \
         and that `kubectl config current-context` is the one you mean"
    )]
    Unreachable { server: String, why: String },
    #[error(
        "the cluster at {server} gave no answer in {after:?}. \
         Check that it is up, or raise --request-timeout"
    )]
    Timeout { server: String, after: Duration },
    #[error(
        "the answer to {path} could not be read ({why}). \
         Check that the server is a Kubernetes API server"
    )]
    Malformed { path: String, why: String },
    #[error("other writers kept changing the nodes. Try again when they are quieter")]
    Contended,
    #[error(
        "what was read went out of date before it could be acted on. Run the same command again"
    )]
    Stale,
    #[error("cannot watch pods: {0}. Ask a cluster admin for that RBAC permission")]
    WatchForbidden(String),
    #[error(
        "the cluster no longer accepts your credentials. Log in again, and run the same command again"
    )]
    LoggedOut,
    /// A saved file, or a name that the cluster does not have.
    #[error(transparent)]
    Input(#[from] reserve_model::Invalid),
}

/// Admission and quotas answer 403 too.
fn is_rbac(code: u16, message: &str) -> bool {
    code == 403 && message.contains(" cannot ")
}

fn remedy(code: u16, message: &str) -> &'static str {
    if is_rbac(code, message) {
        return remedy_for_rbac(message);
    }
    match code {
        401 => ". Log in again, or check the credentials in your kubeconfig",
        400 | 422 if message.contains("unknown field") => {
            ". The CRD is older than this plugin: \
             run `kubectl apply --server-side --force-conflicts -f manifests/chart/crds/`"
        }
        _ => "",
    }
}

fn remedy_for_rbac(message: &str) -> &'static str {
    let cannot_list = |resource| message.contains(&format!("cannot list resource \"{resource}\""));
    if cannot_list("nodereservations") || cannot_list("nodes") {
        ". Ask a cluster admin for that RBAC permission, \
         which the ClusterRole nodereserve-tenant has"
    } else {
        ". Ask a cluster admin for that RBAC permission"
    }
}

/// The body with which the API server refuses a request.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
    message: String,
}

impl Error {
    pub(crate) fn refused(
        code: http::StatusCode,
        body: &[u8],
        retry_after: Option<Duration>,
    ) -> Self {
        let Status { message, details } = serde_json::from_slice(body).unwrap_or_default();
        let message =
            if message.is_empty() { format!("the API server answered {code}") } else { message };
        let causes =
            details.causes.into_iter().map(|cause| (cause.reason, cause.message)).collect();
        Self::Refused { code: code.as_u16(), message, causes, retry_after }
    }

    /// The HTTP status, if the server answered.
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn is(&self, code: u16) -> bool {
        self.code() == Some(code)
    }

    /// The message of the Status's cause with this reason.
    pub fn cause(&self, reason: &str) -> Option<&str> {
        let Self::Refused { causes, .. } = self else { return None };
        causes.iter().find(|(own, _)| own == reason).map(|(_, message)| message.as_str())
    }

    /// Whether a conditional write came too late, so that the object has to be read again.
    pub fn is_overtaken(&self) -> bool {
        matches!(self, Self::Stale | Self::Refused { code: 404 | 409, .. })
    }

    /// Whether the schema or an admission rule objects to what was sent, so that it is no use to send
    /// it again. A JSON patch whose test fails also gets 422, and has no causes.
    pub fn is_objection(&self) -> bool {
        match self {
            Self::Refused { code: 422, causes, .. } => !causes.is_empty(),
            Self::Refused { code: 400 | 403, .. } => !self.is_forbidden(),
            _ => false,
        }
    }

    /// Whether the caller lacks a permission.
    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Refused { code, message, .. } if is_rbac(*code, message))
    }

    /// Whether the same request may well work in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. }
                | Self::Timeout { .. }
                | Self::Refused { code: 429 | 500 | 502..=504, .. }
        )
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Refused { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}
