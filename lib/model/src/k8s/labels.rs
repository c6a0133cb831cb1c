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
        // As bytes, which sort the same and need no check for the bounds of a character.
        let key_at =
            |[start, end, _]: [u32; 3]| &self.text.as_bytes()[start as usize..end as usize];
        let found = self.spans.binary_search_by(|span| key_at(*span).cmp(key.as_bytes())).ok()?;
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
        if self.get(key) == value {
            return;
        }
        let others = self.iter().filter(|(other, _)| *other != key);
        *self = others.chain(value.map(|value| (key, value))).collect();
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<_> = pairs.into_iter().collect();
        pairs.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        let size = pairs.iter().map(|(key, value)| key.as_ref().len() + value.as_ref().len()).sum();
        let mut text = String::with_capacity(size);
        let mut spans = Vec::with_capacity(pairs.len());
        for (key, value) in &pairs {
            let key_start = text.len() as u32;
            text.push_str(key.as_ref());
            let value_start = text.len() as u32;
            text.push_str(value.as_ref());
            spans.push([key_start, value_start, text.len() as u32]);
        }
        Self { text: text.into(), spans: spans.into() }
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

/// A map's entries, with no map built. `null` has none.
pub(super) fn entries<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
    from: D,
    of: &'static str,
) -> Result<Vec<(Cow<'de, str>, V)>, D::Error> {
    from.deserialize_option(Entries { list: Vec::with_capacity(16), of })
}

struct Entries<'de, V> {
    list: Vec<(Cow<'de, str>, V)>,
    /// What the values are, for an error.
    of: &'static str,
}

impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Entries<'de, V> {
    type Value = Vec<(Cow<'de, str>, V)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a map of {}", self.of)
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(self.list)
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_map(self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        while let Some((Text(key), value)) = map.next_entry()? {
            self.list.push((key, value));
        }
        Ok(self.list)
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let pairs = entries(from, "strings")?.into_iter().map(|(key, Text(value))| (key, value));
        let is_bulky = |key: &str| BULKY.iter().any(|prefix| key.starts_with(prefix));
        // A label's value has at most 63 bytes, so only annotations are ever dropped.
        Ok(pairs.filter(|(key, value)| value.len() <= 63 || !is_bulky(key)).collect())
    }
}
