//! Rules that match pods, for `admit` and `protect`.

use super::schema;
use crate::{
    Invalid, invalid,
    k8s::{Namespaces, Pod, Selector, is_dns_label, is_dns_name},
    reservation::Workload,
    text,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// Matches pods. Every field that is given must match.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(transform = schema::rule)]
pub struct Rule {
    /// Namespace names. A trailing * matches any ending, so "*" alone is every namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 256))]
    pub namespaces: Vec<String>,
    /// Selects namespaces by their labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<Selector>,
    /// Kinds of pod, recognised by the labels that their launchers set. Any one may match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub workloads: Vec<Workload>,
    /// Selects pods by their labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_selector: Option<Selector>,
    /// The service accounts that a pod may run as.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 64))]
    pub service_account_names: Vec<String>,
    /// For admit only. Allow: tolerate the nodes. Prefer (the default): also favour them. Require: run nowhere else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Placement {
    Allow,
    #[default]
    Prefer,
    Require,
}

/// The first field of a rule that a pod does not match.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Miss<'a> {
    Namespace(&'a [String]),
    NamespaceLabels(&'a Selector),
    Workload(&'a [Workload]),
    PodLabels(&'a Selector),
    ServiceAccount(&'a [String]),
}

/// Whether `name` is `pattern`, or starts as a pattern that ends in `*` does.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => pattern == name,
    }
}

/// Whether some namespace could match `pattern`.
fn is_namespace_pattern(pattern: &str) -> bool {
    match pattern.strip_suffix('*') {
        // A prefix may be empty or end in `-`, so it is checked with an ending.
        Some(prefix) => is_dns_label(&format!("{prefix}x")),
        None => is_dns_label(pattern),
    }
}

/// Refuses a name or pattern that no namespace could match.
pub fn check_namespaces(patterns: &[String]) -> Result<(), Invalid> {
    if let Some(pattern) = patterns.iter().find(|pattern| !is_namespace_pattern(pattern)) {
        invalid!(
            "{} is not a namespace: use lower-case letters, digits and '-', and * only at the end",
            crate::quoted(pattern)
        );
    }
    Ok(())
}

/// Whether one of a rule's lists lets a pod through. One that is left out lets every pod through.
fn allows<T>(list: &[T], matches: impl Fn(&T) -> bool) -> bool {
    list.is_empty() || list.iter().any(matches)
}

impl Rule {
    /// The same rule for every pod of its namespaces.
    pub fn namespaces_only(&self) -> Self {
        Self {
            namespaces: self.namespaces.clone(),
            namespace_selector: self.namespace_selector.clone(),
            ..Self::default()
        }
    }

    /// Lets in whole namespaces, and draws nothing to the nodes.
    pub fn for_helpers(namespaces: Vec<String>) -> Self {
        Self { namespaces, placement: Some(Placement::Allow), ..Self::default() }
    }

    /// The namespace that it names, if it names just one.
    pub fn sole_namespace(&self) -> Option<&str> {
        match self.namespaces.as_slice() {
            [only] if !only.ends_with('*') => Some(only),
            _ => None,
        }
    }

    pub fn is_for_helpers(&self) -> bool {
        *self == Self::for_helpers(self.namespaces.clone())
    }

    /// Whether it matches some pods of `namespace`.
    pub fn is_for(&self, namespace: &str, namespaces: &Namespaces) -> bool {
        let miss = self.miss(&Pod::of_namespace(namespace), namespaces);
        !matches!(miss, Some(Miss::Namespace(_) | Miss::NamespaceLabels(_)))
    }

    /// Why `pod` does not match, or `None` if it does. An unknown namespace matches no selector.
    pub fn miss(&self, pod: &Pod, namespaces: &Namespaces) -> Option<Miss<'_>> {
        if !allows(&self.namespaces, |glob| glob_matches(glob, &pod.meta.namespace)) {
            return Some(Miss::Namespace(&self.namespaces));
        }
        if let Some(selector) = &self.namespace_selector
            && !namespaces
                .get(&pod.meta.namespace)
                .is_some_and(|namespace| selector.matches(&namespace.meta.labels))
        {
            return Some(Miss::NamespaceLabels(selector));
        }
        if !allows(&self.workloads, |workload| workload.matches(pod)) {
            return Some(Miss::Workload(&self.workloads));
        }
        if let Some(selector) = &self.pod_selector
            && !selector.matches(&pod.meta.labels)
        {
            return Some(Miss::PodLabels(selector));
        }
        let account = match pod.spec.service_account_name.as_str() {
            "" => "default",
            name => name,
        };
        if !allows(&self.service_account_names, |name| name == account) {
            return Some(Miss::ServiceAccount(&self.service_account_names));
        }
        None
    }

    pub fn any_matches(rules: &[Self], pod: &Pod, namespaces: &Namespaces) -> bool {
        rules.iter().any(|rule| rule.miss(pod, namespaces).is_none())
    }

    pub fn check(&self) -> Result<(), Invalid> {
        check_namespaces(&self.namespaces)?;
        if let Some(name) = self.service_account_names.iter().find(|name| !is_dns_name(name)) {
            invalid!(
                "{} is not a service account's name: give the name alone, as in spark",
                crate::quoted(name)
            );
        }
        self.namespace_selector.iter().chain(&self.pod_selector).try_for_each(Selector::check)
    }
}

impl FromStr for Rule {
    type Err = Invalid;

    /// `NAMESPACE` or `NAMESPACE/SELECTOR`, as `--protect` takes them.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (namespaces, pod_selector) = match text.split_once('/') {
            Some((namespaces, selector)) => (namespaces, Some(selector.parse()?)),
            None => (text, None),
        };
        let namespaces = namespaces.split(',').map(|name| name.trim().to_string()).collect();
        let rule = Self { namespaces, pod_selector, ..Self::default() };
        rule.check()?;
        Ok(rule)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.workloads[..] {
            [] => f.write_str("pods")?,
            workloads => write!(f, "{} pods", text::join(workloads, " or "))?,
        }
        if let Some(selector) = &self.pod_selector {
            write!(f, " labelled {selector}")?;
        }
        if !self.service_account_names.is_empty() {
            write!(f, " run as {}", self.service_account_names.join(" or "))?;
        }
        match &self.namespaces[..] {
            [] => {}
            [all] if all == "*" => f.write_str(" in any namespace")?,
            some => write!(f, " in {}", some.join(", "))?,
        }
        if let Some(selector) = &self.namespace_selector {
            write!(f, " in namespaces labelled {selector}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Miss<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(names) => write!(f, "needs namespace {}", names.join(" or ")),
            Self::NamespaceLabels(selector) => write!(f, "needs a namespace labelled {selector}"),
            Self::Workload(presets) => {
                let needs = presets.iter().map(|preset| format!("{} ({preset})", preset.needs()));
                write!(f, "needs {}", text::join(needs, ", or "))
            }
            Self::PodLabels(selector) => write!(f, "needs the label {selector}"),
            Self::ServiceAccount(names) => {
                write!(f, "needs service account {}", names.join(" or "))
            }
        }
    }
}
