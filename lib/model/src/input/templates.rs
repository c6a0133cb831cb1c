//! The pods that a manifest would make.

use crate::{
    Invalid,
    k8s::{Owner, Pod, Taint, Toleration},
};
use serde::Deserialize;
use serde_json::Value;

/// Each pod template in `object`, wherever its kind keeps them, with a title for it.
pub fn templates(
    kind: &str,
    object: &Value,
    default_namespace: &str,
) -> Result<Vec<(String, Pod)>, Invalid> {
    let text = |field: &str| object["metadata"][field].as_str().filter(|text| !text.is_empty());
    let (namespace, name) = (
        text("namespace").unwrap_or(default_namespace),
        text("name").or(text("generateName")).unwrap_or("unnamed"),
    );
    let mut found = Vec::new();
    search(object, String::new(), &mut found);
    let several = found.len() > 1;
    let read = |(path, template): (String, &Value)| {
        let title = format!(
            "{kind} {namespace}/{name}{}",
            if several { format!(" at {path}") } else { String::new() }
        );
        let mut pod = Pod::deserialize(template).map_err(|error| {
            Invalid(format!(
                "{title} is malformed: {error}. Check it with `kubectl apply --dry-run=server`"
            ))
        })?;
        pod.meta.namespace = namespace.into();
        if kind == "DaemonSet" {
            // As its controller would make it.
            let owner = Owner {
                api_version: "apps/v1".into(),
                kind: kind.into(),
                controller: Some(true),
                ..Owner::default()
            };
            pod.meta.owner_references = vec![owner];
            pod.spec
                .tolerations
                .push(Toleration { operator: "Exists".into(), ..Toleration::of(&Taint::cordon()) });
        }
        Ok((title, pod))
    };
    found.into_iter().map(read).collect()
}

fn search<'a>(value: &'a Value, path: String, found: &mut Vec<(String, &'a Value)>) {
    match value {
        _ if value["spec"]["containers"].is_array() => found.push((path, value)),
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != "status")
            .for_each(|(key, field)| search(field, format!("{path}.{key}"), found)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| search(item, format!("{path}[{index}]"), found)),
        _ => {}
    }
}
