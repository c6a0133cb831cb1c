//! The Booking object. Its doc comments are what `kubectl explain` prints.

use super::{Stored, definitions, read_spec};
use crate::{
    k8s::Meta,
    reservation::{API_VERSION, Condition, Repeat, Spec, Window, origin::Origin},
    text::{self, stable_hash},
};
use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The type of the condition that has the answer.
pub const GRANTED: &str = "Granted";
/// An annotation by which a tenant takes a window back: the time at which that was given up.
pub const RESUME: &str = "nodereserve.dev/resume";
/// An annotation of an exported Booking: the answer that it had. A tenant can forge it, so it grants
/// nothing, and has no words that an approver would read.
const EXPORTED: &str = "nodereserve.dev/exported-answer";

/// How many GPUs are wanted, and when.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "nodereserve.dev", version = "v1", kind = "Booking", namespaced)]
#[kube(root = "BookingObject", status = "BookingStatus")]
#[kube(
    doc = "A Booking asks for GPUs for the pods of its namespace. The condition Granted has the \
    answer. Make one with `kubectl reserve book`; deleting it gives the GPUs back."
)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = definitions::booking)]
pub struct BookingSpec {
    /// The BookingPolicy that offers the pool. `kubectl reserve offer` lists them. It cannot be changed.
    #[schemars(length(min = 1, max = 63))]
    pub policy: String,
    /// How many GPUs. Nodes are booked whole, so it may get more.
    #[schemars(range(min = 1))]
    pub gpus: i32,
    /// When it begins; at once if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Timestamp>,
    /// When it ends.
    pub end_time: Timestamp,
    /// Makes it a series of at most 500 windows, which startTime and endTime then bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<Repeat>,
    /// Why. Shown to those who are kept off the nodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reason: Option<String>,
    /// Whom to ask.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub contact: Option<String>,
}

/// The controller's answer.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BookingStatus {
    /// The generation of the spec that was answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Granted: the answer. Active: its nodes are held now. Available: all of it can be used in the next 7 days.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Its NodeReservation. After an edit that is not granted, that still has what was granted before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reservation: Option<String>,
    /// The reservation's current window, or its next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// When that window was given up, if nobody came for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_up_at: Option<Timestamp>,
}

impl BookingStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind)
    }
}

/// The reason of the condition [`GRANTED`].
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
pub enum Grounds {
    Granted,
    NeedsApproval,
    OverLimit,
    NoRoom,
    NotOffered,
    Invalid,
    Denied,
    Revoked,
    /// It was restored, and its reservation has not been yet.
    AwaitingRestore,
}

impl Grounds {
    pub fn is_refusal(self) -> bool {
        !matches!(self, Self::Granted | Self::NeedsApproval | Self::AwaitingRestore)
    }

    /// The status of a condition that has this reason.
    pub fn status(self) -> &'static str {
        match self {
            Self::Granted => "True",
            Self::AwaitingRestore => "Unknown",
            _ => "False",
        }
    }
}

/// What a tenant is told.
#[derive(Debug, Clone, PartialEq)]
pub struct Reply {
    pub grounds: Grounds,
    pub message: String,
}

impl Reply {
    pub fn new(grounds: Grounds, message: impl Into<String>) -> Self {
        Self { grounds, message: message.into() }
    }
}

#[derive(Serialize, Deserialize)]
struct ExportedAnswer {
    /// With these in it, a copy under another name or with another spec is judged anew.
    booking: String,
    spec: String,
    grounds: Grounds,
}

impl BookingSpec {
    /// Tells one spec from another. Nothing is granted for a fingerprint alone.
    pub fn fingerprint(&self) -> String {
        format!("{:016x}", stable_hash([&*json!(self).to_string()]))
    }

    /// Its times alone, as a reservation would have them.
    pub fn times(&self) -> Spec {
        self.applied_to(&Spec::default())
    }

    pub fn manifest(&self, origin: &Origin) -> Value {
        let metadata = json!({"namespace": origin.namespace, "name": origin.name});
        json!({"apiVersion": API_VERSION, "kind": "Booking", "metadata": metadata, "spec": self})
    }
}

impl std::fmt::Display for BookingSpec {
    /// `8 GPUs of a100, from .. until ..`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}, ", text::count(self.gpus as usize, "GPU"), self.policy)?;
        if let Some(repeat) = &self.repeat {
            write!(f, "{repeat}, ")?;
        }
        f.write_str(&text::period(self.start_time, Some(self.end_time)))
    }
}

/// A stored Booking.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Booking {
    pub meta: Meta,
    pub spec: Result<BookingSpec, String>,
    pub status: BookingStatus,
}

impl From<Stored> for Booking {
    fn from(stored: Stored) -> Self {
        let status = read_spec(stored.status).unwrap_or_default();
        Self { meta: stored.metadata, spec: read_spec(stored.spec), status }
    }
}

impl Booking {
    pub fn origin(&self) -> Origin {
        Origin::of(&self.meta)
    }

    /// The last reply, to this spec or an earlier one.
    pub fn last_reply(&self) -> Option<Reply> {
        let granted = self.status.condition(GRANTED)?;
        Some(Reply::new(granted.reason.parse().ok()?, &granted.message))
    }

    /// The reply to the spec that it has now.
    pub fn reply(&self) -> Option<Reply> {
        self.last_reply().filter(|_| self.status.observed_generation == Some(self.meta.generation))
    }

    /// Names this very object with this very spec, briefly enough to be typed.
    pub fn edition(&self) -> String {
        format!("{:.8}.{}", self.meta.uid, self.meta.generation)
    }

    /// Whether its status came back from a backup, and so was written for another object.
    pub(super) fn has_restored_status(&self) -> bool {
        let granted = self.status.condition(GRANTED);
        granted.is_some_and(|it| Some(it.last_transition_time) < self.meta.creation_timestamp)
    }

    /// The answer that this spec is said to have had when it was exported.
    pub(super) fn exported_reply(&self) -> Option<Reply> {
        let exported: ExportedAnswer =
            serde_json::from_str(self.meta.annotations.get(EXPORTED)?).ok()?;
        let is_own = exported.booking == self.meta.path()
            && exported.spec == self.spec.as_ref().ok()?.fingerprint();
        let message = "This answer is from a backup, which has no figures, so it may be over its limits \
                       or lack room. A change has it judged anew.";
        is_own.then(|| Reply::new(exported.grounds, message))
    }

    /// A merge patch of the annotations, by which a restore knows its answer.
    pub fn notes_for_restore(&self) -> Value {
        let exported = |(spec, Reply { grounds, .. }): (&BookingSpec, Reply)| {
            json!(ExportedAnswer { booking: self.meta.path(), spec: spec.fingerprint(), grounds })
                .to_string()
        };
        json!({EXPORTED: self.spec.as_ref().ok().zip(self.reply()).map(exported), RESUME: null})
    }
}
