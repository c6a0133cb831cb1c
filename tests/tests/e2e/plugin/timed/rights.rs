//! The chart's roles and admission policy, as the users that they are for.

use super::*;

#[test]
fn only_those_who_may_evict_everywhere_can_have_the_controller_evict() {
    let site = Controlled::with_nodes(&["n1", "n2", "n3"]);
    let writing = json!([{"apiGroups": ["nodereserve.dev"], "resources": ["nodereservations", "nodereservations/status"], "verbs": ["*"]}]);
    site.grant("writer", writing);
    site.grant_in(
        "guests",
        "writer",
        json!([{"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]}]),
    );
    site.bind("writer", "nodereserve-viewer", "list pods");
    site.bind("operator", "nodereserve-operator", "patch nodes");
    site.run([lingering("p", "n1")]);
    site.ok("cordon move --nodes n1 --as operator");
    site.ok("cordon guard --nodes n2 --protect class --as operator");

    let patch = |name: &str, part: &str, patch: Value| {
        site.as_user("writer").request("PATCH", &(site.path("nres", name) + part), Some(&patch))
    };
    eventually("the policy to be in force", || {
        patch("move", "?dryRun=All", json!({"spec": {"drain": {}}})).status == 403
    });
    site.refuses("drain move --at now --yes --as writer", &["pods/eviction in every namespace"]);
    let spec = json!({"mode": "Closed", "nodes": {"names": ["n3"]}, "drain": {}});
    let object = json!({"apiVersion": "nodereserve.dev/v1", "kind": "NodeReservation", "metadata": {"name": "new"}, "spec": spec});
    site.as_user("writer").try_create(object).refused(403, "spec.drain");
    let forged = json!({"status": {"told": [{"at": "2020-01-01T00:00:00Z", "leaveBy": "2020-01-01T00:00:00Z", "evicts": true, "pods": ["x"]}]}});
    patch("move", "/status", forged).refused(403, "status.told");
    patch("move", "", json!({"spec": {"reason": "theirs to change"}})).ok();

    site.refuses(
        "drain move --at +1h --stop-notebooks --yes --as operator",
        &["nodereserve-stop-notebooks"],
    );
    site.ok("drain move --at +1h --yes --as operator");
    for (part, change) in [
        ("", json!({"spec": {"nodes": {"names": ["n1", "n3"]}}})),
        ("", json!({"spec": {"drain": null}})),
        ("/status", json!({"status": {"notifiedAt": in_seconds(0)}})),
    ] {
        patch("move", part, change).refused(403, "spec.drain");
    }
    for change in [
        json!({"protect": null}),
        json!({"protect": [{"namespaces": ["other"]}]}),
        json!({"nodes": {"names": ["n3"]}}),
        json!({"endTime": in_seconds(60)}),
    ] {
        patch("guard", "", json!({"spec": change})).refused(403, "takes a protect rule away");
    }
    site.as_user("writer")
        .request("DELETE", &site.path("nres", "guard"), None)
        .refused(403, "takes a protect rule away");
    let more = json!({"protect": [{"namespaces": ["other"]}, {"namespaces": ["class"]}], "nodes": {"names": ["n2", "n3"]}});
    patch("guard", "", json!({"spec": more})).ok();

    site.bind("operator", "nodereserve-stop-notebooks", "get statefulsets");
    site.ok("drain move --at now --notice 0s --stop-notebooks --yes --as operator");
    eventually("the controller to evict", || site.evicted_at("guests/p"));
    site.ok("drain move --at never --as operator").says("has no stored drain");
    site.ok("release guard --as operator");
}
