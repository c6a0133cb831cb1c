//! What an edit takes away, and names that match nothing. Neither is an error, and both are easy to miss.

use super::ClusterSnapshot;
use crate::{
    k8s::Pod,
    reservation::{Rule, Spec},
    text,
};

impl ClusterSnapshot<'_> {
    pub(super) fn losses(&self, old: &Spec, new: &Spec) -> Vec<String> {
        let dropped = |rules: fn(&Spec) -> &[Rule]| {
            let matches = |spec, pod: &Pod| Rule::any_matches(rules(spec), pod, &self.namespaces);
            let lost = |pod: &&Pod| !pod.is_bystander() && matches(old, pod) && !matches(new, pod);
            let names = |spec| rules(spec).iter().flat_map(|rule| &rule.namespaces);
            let kept = |name: &&String| {
                names(new).any(|glob| crate::reservation::glob_matches(glob, name))
            };
            let pods = self.pods.iter().filter(lost).map(|pod| pod.meta.path());
            (text::listed(names(old).filter(|name| !kept(name)), 5), text::listed(pods, 5))
        };
        let ((unadmitted, strangers), (unprotected, exposed)) =
            (dropped(|spec| &spec.admit), dropped(|spec| &spec.protect));
        let was = old.bounds().1;
        let earlier = new.bounds().1.filter(|end| was.is_none_or(|was| *end < was));
        let was = was.map_or("never".into(), text::moment);
        let losses = [
            unadmitted.map(|names| format!("-n replaces the namespaces, so it no longer admits {names}. To keep them, name them too.")),
            strangers.map(|pods| format!("These pods become strangers, which run on and which `drain` would evict: {pods}.")),
            unprotected.map(|names| format!("--protect replaces the rules, so it no longer protects {names}. To keep them, name them too.")),
            exposed.map(|pods| format!("These pods are no longer protected: {pods}.")),
            earlier.map(|end| format!("The end moves earlier, from {was} to {}.", text::moment(end))),
        ];
        losses.into_iter().flatten().collect()
    }

    /// A warning for each namespace that `new` is the first to name, and that does not exist.
    pub(super) fn missing_namespaces(&self, old: Option<&Spec>, new: &Spec) -> Vec<String> {
        fn named(spec: &Spec) -> impl Iterator<Item = &String> {
            spec.admit.iter().chain(&spec.protect).flat_map(|rule| &rule.namespaces)
        }
        // Every cluster has some, so none means that they could not be read.
        let Some(known) = Some(&self.namespaces).filter(|known| !known.is_empty()) else {
            return Vec::new();
        };
        let is_new = |name: &&String| !old.into_iter().flat_map(named).any(|was| was == *name);
        let missing = named(new)
            .filter(is_new)
            .filter(|name| !name.ends_with('*') && !known.contains_key(*name));
        let warning =
            |name: &String| match text::nearest(name, known.keys().map(String::as_str)).first() {
                Some(near) => format!("The namespace {name} does not exist: did you mean {near}?"),
                None => format!(
                    "The namespace {name} does not exist. Check its spelling, or create it."
                ),
            };
        missing.take(8).map(warning).collect()
    }
}
