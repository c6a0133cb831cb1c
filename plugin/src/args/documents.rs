//! Saved Kubernetes objects: JSON or YAML, a List or many documents.

use super::file;
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use std::path::Path;

const MAX_BYTES: u64 = 256 << 20;
/// YAML is parsed whole, which takes about twenty times its size.
const MAX_YAML_BYTES: usize = 64 << 20;
const MAX_LISTS_DEEP: usize = 4;

/// Each object's kind and JSON.
pub struct Documents {
    pub title: String,
    objects: Vec<(String, Box<RawValue>)>,
}

#[derive(Deserialize)]
#[serde(expecting = "a Kubernetes object")]
struct Head<'a> {
    kind: Option<String>,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Documents {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &file::read(path, MAX_BYTES)?)
    }

    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut documents = Self { title: file::title(path), objects: Vec::new() };
        let added = roots(text)
            .and_then(|roots| roots.iter().try_for_each(|root| documents.add(root, "", 0)));
        let remedy = "Save it again with `kubectl get ... -o json`";
        added.map_err(|why| {
            anyhow!("{} is not Kubernetes JSON or YAML: {why}. {remedy}", documents.title)
        })?;
        ensure!(
            !documents.objects.is_empty(),
            "{} holds no Kubernetes object. {remedy}",
            documents.title
        );
        Ok(documents)
    }

    fn add(&mut self, json: &RawValue, implied_kind: &str, depth: usize) -> Result<()> {
        ensure!(depth <= MAX_LISTS_DEEP, "its lists are nested more than {MAX_LISTS_DEEP} deep");
        let head = match json.get() {
            "null" => return Ok(()),
            array if array.starts_with('[') => {
                Head { kind: None, items: Some(serde_json::from_str(array)?) }
            }
            object if object.starts_with('{') => serde_json::from_str(object)?,
            _ => return Err(anyhow!("it has plain text where an object belongs")),
        };
        let kind = head.kind.as_deref().unwrap_or(implied_kind);
        match (head.items, kind.strip_suffix("List").or(kind.is_empty().then_some(""))) {
            // The API server's own lists, such as a PodList, leave the kind out of their items.
            (Some(items), Some(item_kind)) => {
                items.into_iter().try_for_each(|item| self.add(item, item_kind, depth + 1))
            }
            (None, Some(_)) if !kind.is_empty() => Ok(()),
            _ => {
                ensure!(!kind.is_empty(), "an object in it has no kind");
                // A misspelt Pod must not pass for an unknown kind, and its node for empty.
                let is_kind = kind.starts_with(|c: char| c.is_ascii_uppercase())
                    && kind.bytes().all(|b| b.is_ascii_alphanumeric());
                ensure!(
                    is_kind && !["POD", "NODE"].contains(&kind),
                    "{} is not how a kind is spelled",
                    reserve_model::words::quoted(kind)
                );
                // Only a full parse has a limit on nesting.
                serde_json::from_str::<Value>(json.get())
                    .map_err(|_| anyhow!("it is nested more than 128 deep"))?;
                self.objects.push((kind.into(), json.to_owned()));
                Ok(())
            }
        }
    }

    pub fn has(&self, kind: &str) -> bool {
        self.objects.iter().any(|(own, _)| own == kind)
    }

    pub fn of_kind<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<T>> {
        let objects = self.objects.iter().filter(|(own, _)| own == kind).zip(1..);
        objects
            .map(|((_, json), n)| {
                serde_json::from_str(json.get())
                    .with_context(|| format!("{kind} number {n} in {} is malformed", self.title))
            })
            .collect()
    }

    /// Every object, with its kind.
    pub fn values(&self) -> impl Iterator<Item = (&str, Value)> {
        self.objects.iter().filter_map(|(kind, json)| {
            Some((kind.as_str(), serde_json::from_str(json.get()).ok()?))
        })
    }
}

fn roots(text: &str) -> Result<Vec<Box<RawValue>>> {
    let as_json = text.trim_start().starts_with(['{', '[']).then(|| {
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<_>, _>>()
    });
    match as_json {
        Some(Ok(roots)) => Ok(roots),
        // YAML's flow style also starts with a brace.
        Some(Err(error)) => {
            yaml_roots(text).ok().filter(|_| !error.is_eof()).ok_or_else(|| error.into())
        }
        None => yaml_roots(text),
    }
}

fn yaml_roots(text: &str) -> Result<Vec<Box<RawValue>>> {
    ensure!(text.len() <= MAX_YAML_BYTES, "YAML may be at most {} MiB", MAX_YAML_BYTES >> 20);
    // Bounded by the file's own size, so that aliases cannot multiply it.
    let most = text.len().max(10_000);
    let budget = serde_saphyr::budget! { max_events: most, max_nodes: most, max_documents: most };
    let options =
        serde_saphyr::options! { budget: budget, with_snippet: false, strict_booleans: true };
    let values: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options)
        .map_err(|error| anyhow!("{error}"))?;
    Ok(values.iter().map(serde_json::value::to_raw_value).collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use reserve_model::k8s::Pod;

    fn pods(text: &str) -> Result<Vec<String>> {
        Ok(Documents::parse(Path::new("saved"), text)?
            .of_kind::<Pod>("Pod")?
            .into_iter()
            .map(|pod| pod.meta.name)
            .collect())
    }

    #[test]
    fn every_shape_of_file_gives_the_same_objects() {
        let pod = |name: &str| {
            format!(r#"{{"kind": "Pod", "metadata": {{"name": "{name}"}}, "novel": 1}}"#)
        };
        let (a, b) = (pod("a"), pod("b"));
        for text in [
            format!(r#"{{"kind": "List", "items": [{a}, {{"kind": "Gadget"}}, {b}]}}"#),
            format!("{a}\r\n{b}"),
            format!("[{a}, {b}]"),
            format!("{a}\n---\n{b}"),
            r#"{"kind": "PodList", "items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]}"#.into(),
            "# saved\r\n---\r\nkind: Pod\r\nmetadata: {name: a}\r\n---\r\n---\r\nkind: List\r\nitems:\r\n- kind: Pod\r\n  metadata:\r\n    name: b\r\n".into(),
        ] {
            assert_eq!(pods(&text).unwrap(), ["a", "b"], "{text}");
        }
    }

    #[test]
    fn a_file_that_is_not_objects_says_why() {
        let deep = format!(r#"{{"kind": "Pod", "x": {}{}}}"#, "[".repeat(9999), "]".repeat(9999));
        for (text, why) in [
            ("", "holds no Kubernetes object"),
            ("NAME READY\nweb 1/1", "plain text"),
            (r#"{"kind": "List", "items": [{"kind": "Pod""#, "EOF"),
            (r#"{"kind": "Pod", "spec": 3}"#, "Pod number 1 in saved is malformed"),
            (r#"{"kind": "pod"}"#, "not how a kind is spelled"),
            (&deep, "nested more than"),
            (&"[".repeat(99_999), "not Kubernetes JSON"),
        ] {
            assert!(format!("{:#}", pods(text).unwrap_err()).contains(why), "{why}");
        }
    }
}
