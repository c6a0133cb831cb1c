//! A map of strings packed into two allocations, since the webhook keeps one for every node.

use serde::{Deserialize, Deserializer, de};
use std::{borrow::Cow, collections::BTreeMap, fmt};

/// Labels or annotations, sorted by key.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Labels {
    text: Box<str>,
    /// Where in `text` each key starts, its value starts, and its value ends.
    spans: Box<[[u32; 3]]>,
}

impl Labels {
    fn pair(&self, [key, value, end]: [u32; 3]) -> (&str, &str) {
        (&self.text[key as usize..value as usize], &self.text[value as usize..end as usize])
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let found = self.spans.binary_search_by(|span| self.pair(*span).0.cmp(key)).ok()?;
        Some(self.pair(self.spans[found]).1)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.spans.iter().map(|span| self.pair(*span))
    }

    /// Sets `key`, or removes it when `value` is `None`.
    pub fn set(&mut self, key: &str, value: Option<&str>) {
        if self.get(key) != value {
            *self = self
                .iter()
                .filter(|(other, _)| *other != key)
                .chain(value.map(|v| (key, v)))
                .collect();
        }
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        let size = pairs.iter().map(|(key, value)| key.as_ref().len() + value.as_ref().len()).sum();
        let mut text = String::with_capacity(size);
        let mut push = |part: &str| {
            text.push_str(part);
            text.len() as u32
        };
        let spans = pairs
            .iter()
            .map(|(key, value)| [push(""), push(key.as_ref()), push(value.as_ref())])
            .collect();
        Self { text: text.into(), spans }
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().collect::<BTreeMap<_, _>>().fmt(f)
    }
}

/// A string that is borrowed from the input where the format allows it.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// Annotations that are large, common and read by no decision.
const BULKY: [&str; 4] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "k8s.ovn.org/",
    "k8s.v1.cni.cncf.io/",
    "nfd.node.kubernetes.io/",
];

struct Visitor;

impl<'de> de::Visitor<'de> for Visitor {
    type Value = Labels;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of strings")
    }

    fn visit_none<E>(self) -> Result<Labels, E> {
        Ok(Labels::default())
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Labels, D::Error> {
        from.deserialize_map(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
        let mut pairs = Vec::with_capacity(16);
        while let Some((Text(key), Text(value))) = map.next_entry()? {
            // No label is this long, so only annotations are ever dropped.
            if value.len() <= 63 || !BULKY.iter().any(|prefix| key.starts_with(prefix)) {
                pairs.push((key, value));
            }
        }
        Ok(pairs.into_iter().collect())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_option(Visitor)
    }
}
