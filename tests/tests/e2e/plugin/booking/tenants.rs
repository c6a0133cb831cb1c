use super::*;

#[test]
fn a_tenant_can_see_until_when_and_whom_to_ask_and_no_other_tenants_pod() {
    let site = controlled(1);
    site.run([pod("others", "secret-project").on("g1")]);
    site.ok("taint class --nodes g1 -n class --end 2038-01-11T09:00:00Z --contact ta@example.edu");
    site.merge_patch("nres", "class", json!({"spec": {"leadTime": "1h", "admit": [{"namespaceSelector": {"matchLabels": {"course": "ml"}}}]}}));
    site.reaches("class", "Vacated", "Overdue");
    site.reserve("calendar --as ada").expect(1).says("nodereserve-tenant").never_says("operator");
    site.grant_in(
        "ada",
        "ada",
        json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "create"]}]),
    );
    site.bind("ada", "nodereserve-tenant", "list nodes");

    let (tenant, until) =
        (site.as_user("ada"), "until 2038-01-11 09:00 UTC. Contact: ta@example.edu");
    tenant.try_create(pod("ada", "direct").on("g1")).refused(403, until);
    let steered = tenant.try_create(pod("ada", "mine").gpus(1).tolerate(anything()));
    assert!(steered.warnings[0].contains(until), "{steered:?}");
    let outcomes = [
        site.ok("calendar --as ada").says("class"),
        site.reserve("status class --as ada")
            .expect(4)
            .says("ta@example.edu")
            .says("who is on the nodes is left out")
            .never_says("Next:"),
        site.ok("explain mine -n ada --as ada").says(until),
        site.kubectl("get nres -o yaml --as ada").expect(0),
    ];
    for outcome in outcomes {
        outcome.never_says("secret-project").never_says("RBAC");
    }
    assert_eq!(site.kubectl("auth can-i list pods -n others --as ada").code, 1);
}
