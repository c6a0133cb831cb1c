//! The pods that a manifest would make.

use super::Allowance;
use crate::{
    Invalid,
    k8s::{Owner, Pod, Taint, Toleration},
};
use serde_json::Value;

/// Each pod template in `object`, wherever its kind keeps them, with a title for it.
pub fn templates(
    kind: &str,
    object: &Value,
    default_namespace: &str,
    allowance: &Allowance,
) -> Result<Vec<(String, Pod)>, Invalid> {
    let text = |field: &str| object["metadata"][field].as_str().filter(|text| !text.is_empty());
    let (namespace, name) = (
        text("namespace").unwrap_or(default_namespace),
        text("name").or(text("generateName")).unwrap_or("unnamed"),
    );
    let mut found = Vec::new();
    search(object, &mut String::new(), &mut found, allowance)?;
    let several = found.len() > 1;
    let read = |(path, template): (String, &Value)| {
        let title = format!(
            "{kind} {namespace}/{name}{}",
            if several { format!(" at {path}") } else { String::new() }
        );
        allowance.spend(title.len() + namespace.len())?;
        let mut pod: Pod = allowance.read(template).map_err(|error| {
            if allowance.is_exceeded() {
                return Invalid(error.to_string());
            }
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
            pod.spec.tolerate([Toleration {
                operator: "Exists".into(),
                ..Toleration::of(&Taint::cordon())
            }]);
        }
        Ok((title, pod))
    };
    found.into_iter().map(read).collect()
}

fn search<'a>(
    value: &'a Value,
    path: &mut String,
    found: &mut Vec<(String, &'a Value)>,
    allowance: &Allowance,
) -> Result<(), Invalid> {
    if value["spec"]["containers"].is_array() {
        found.push((path.clone(), value));
        return allowance.spend(path.len());
    }
    let fields = value.as_object().into_iter().flatten().filter(|(key, _)| *key != "status");
    let items = value.as_array().into_iter().flatten().enumerate();
    let steps = fields.map(|(key, field)| (format!(".{key}"), field));
    for (step, inner) in steps.chain(items.map(|(index, item)| (format!("[{index}]"), item))) {
        path.push_str(&step);
        search(inner, path, found, allowance)?;
        path.truncate(path.len() - step.len());
    }
    Ok(())
}
