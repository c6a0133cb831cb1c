//! A length of time in an object.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

/// Whole seconds, written like `2h30m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(try_from = "String", into = "String")]
#[display("{}", crate::text::length(*_0))]
pub struct Length(pub SignedDuration);

impl Length {
    pub fn of(length: SignedDuration) -> Self {
        Self(SignedDuration::from_secs(length.as_secs()))
    }

    /// For a flag that takes a stored length back with 0.
    pub fn unless_zero(length: SignedDuration) -> Option<Self> {
        (length.as_secs() > 0).then(|| Self::of(length))
    }
}

impl TryFrom<String> for Length {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let span = text.parse::<Span>();
        match span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours())) {
            Ok(length) if !length.is_negative() && length.subsec_nanos() == 0 => Ok(Self(length)),
            _ => Err(format!("{} is not a length like 2h30m", crate::quoted(&text))),
        }
    }
}

impl From<Length> for String {
    fn from(length: Length) -> Self {
        length.to_string()
    }
}

impl JsonSchema for Length {
    fn schema_name() -> Cow<'static, str> {
        "Length".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let pattern = "^([0-9]{1,4}d)?([0-9]{1,5}h)?([0-9]{1,7}m)?([0-9]{1,9}s)?$";
        json_schema!({"type": "string", "minLength": 2, "maxLength": 32, "pattern": pattern})
    }
}
