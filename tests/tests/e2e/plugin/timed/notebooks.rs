//! `--stop-notebooks`. A stand-in does for Kubeflow's controllers the one thing that matters here.

use super::*;
use reserve_tests::objects::stateful_set;

const KINDS: [(&str, &str, &str); 2] =
    [("Notebook", "notebooks", "v1"), ("Workspace", "workspaces", "v1beta1")];

fn install_kubeflow(site: &Site) {
    for (kind, plural, version) in KINDS {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions =
            json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
        let spec = json!({"group": "kubeflow.org", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
        site.apply(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.kubeflow.org")}, "spec": spec}));
    }
}

/// An owner of that kind, its StatefulSet, and so the pod `NAME-0`, which starts on `node` and may move.
fn start(site: &Site, (kind, _, version): (&str, &str, &str), name: &str, node: &str) {
    let api_version = format!("kubeflow.org/{version}");
    let owner = site.create(json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "users", "name": name}, "spec": {}}));
    let term =
        json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let near = json!({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}});
    let mut set = stateful_set(
        pod("users", name)
            .label("notebook-name", name)
            .label("app", name)
            .spec(json!({"affinity": near})),
    );
    set["metadata"]["ownerReferences"] = json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": owner["metadata"]["uid"], "controller": true}]);
    site.create(set);
    assert_eq!(site.running("users", &format!("{name}-0")), node);
}

fn stopped(site: &Site) -> Vec<String> {
    let owners = KINDS.iter().flat_map(|(_, plural, _)| site.list(plural, "users"));
    let is_stopped = |it: &Value| {
        it["metadata"]["annotations"]["kubeflow-resource-stopped"].is_string()
            || it["spec"]["paused"] == true
    };
    owners.filter(is_stopped).map(|it| text(&it["metadata"]["name"]).into()).collect()
}

/// Plays Kubeflow's controllers until only `pods` are left.
fn stand_in_until(site: &Site, pods: &[&str]) {
    eventually(&format!("only {pods:?} to be left"), || {
        for name in stopped(site) {
            site.merge_patch("sts", &format!("users/{name}"), json!({"spec": {"replicas": 0}}));
        }
        site.pods("users") == pods
    });
}

#[test]
fn a_notebook_is_stopped_through_its_real_owner_with_consent_and_within_its_budget() {
    let site = Controlled::with_nodes(&["n1", "n2", "n3"]);
    install_kubeflow(&site);
    for (kind, name, node) in [
        (0, "now", "n1"),
        (0, "guarded", "n1"),
        (0, "later", "n2"),
        (1, "second", "n2"),
        (0, "victim", "n3"),
    ] {
        start(&site, KINDS[kind], name, node);
    }
    site.budget("users", "guarded", 1, 0);
    site.run([managed("users", "impostor").label("notebook-name", "victim").on("n1")]);
    site.ok("cordon one --nodes n1");
    site.reserve("drain one --stop-notebooks --yes").expect(3).says("needs --force");
    site.reserve("drain one --stop-notebooks --force --dry-run=server").says("would wait");
    assert_eq!(stopped(&site), [""; 0]);

    let drain = site
        .reserve_command("drain one --stop-notebooks --force --yes --timeout 6s")
        .spawn()
        .unwrap();
    stand_in_until(&site, &["guarded-0", "later-0", "second-0", "victim-0"]);
    Outcome::wait(drain).expect(3).says("its notebook is stopped").says("disruption budget");
    assert_eq!(stopped(&site), ["now"]);

    site.budget("users", "second", 0, 1);
    site.ok("cordon two --nodes n2");
    site.ok("drain two --at now --notice 1s --stop-notebooks --force --yes");
    stand_in_until(&site, &["guarded-0", "victim-0"]);
    site.reaches("two", "Vacated", "Vacated");
    assert_eq!(stopped(&site), ["later", "now", "second"]);
    assert_eq!(site.events("later-0", "Scheduled").len(), 1, "it was started again elsewhere");
}
