use super::*;

#[test]
fn a_borrower_runs_until_an_admitted_pod_needs_the_room_or_is_kept_waiting() {
    let site = lending(2);
    site.run([borrower("one"), borrower("two")].map(|pod| pod.label("app", "guest")));
    site.budget("guests", "guest", 2, 0);
    site.ok("status lab").says("Lent now: 2 GPUs").says("1 held");
    site.ok("explain one -n guests").says("is a borrower from lab").never_says("would be refused");
    site.ok("blockers lab").says("2 borrowers");
    site.ok("drain lab --force --yes").says("no pod blocks");
    site.run([pod("lab", "owner").gpus(1)]);
    let left = site.pods("guests");
    assert_eq!(left.len(), 1, "the scheduler preempts past a budget");
    site.delete("pdb", "guests/guest");

    site.create(priority_class("polite", 100, "Never"));
    eventually("the class", || {
        site.try_create(pod("lab", "polite").gpus(1).spec(json!({"priorityClassName": "polite"})))
            .is_ok()
    });
    site.reaches("lab", "Vacated", "Occupied");
    site.ok("status lab").says("lab/polite is admitted and Pending, and cannot preempt");
    site.ok(&format!("explain {} -n guests", left[0])).says("blocks, since lab/polite");
    site.ok("explain polite -n lab").says("cannot preempt");
    site.reserve("wait lab --timeout 1s").expect(3);
    site.ok("drain lab --force --yes").says("1 evicted");
    assert_eq!(site.running("lab", "polite"), "g1");
}

#[test]
fn ending_it_stops_new_borrowers_and_removes_none() {
    let site = lending(1);
    site.run([borrower("running")]);
    site.create(borrower("queued"));
    assert_eq!(site.scheduled("guests", "queued"), None);
    site.ok("taint lab --lend ''")
        .says("A stored drain leaves them: guests/running")
        .says("may still land: guests/queued");
    eventually("the webhook to stop", || {
        !site.dry_run(borrower("trial")).body.to_string().contains("nodereserve.dev/reserved")
    });
    site.ok("drain lab --at now --notice 0s --force --yes").says("it was borrowing");
    assert!(!site.announces("running", "MustLeave", "Please save").contains("evict"));
    assert_eq!(site.pods("guests"), ["queued", "running"]);
}

#[test]
fn no_trick_makes_a_pod_both_a_borrower_and_hard_to_displace() {
    let site = lending(1);
    for (name, value, policy) in [("zero", 0, "Never"), ("pushy", -5, "PreemptLowerPriority")] {
        site.create(priority_class(name, value, policy));
        eventually("the class", || {
            site.dry_run(pod("guests", "p").spec(json!({"priorityClassName": name}))).is_ok()
        });
    }
    let alone = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone", "labelSelector": {}, "namespaceSelector": {}}]}});
    let exact = json!({"key": "nodereserve.dev/reserved", "value": "lab", "effect": "NoSchedule"});
    let mut tricks = vec![
        (json!({"priorityClassName": "zero"}), "priority is not negative"),
        (json!({"priorityClassName": "pushy"}), "may preempt"),
        (json!({"terminationGracePeriodSeconds": 121}), "at most 120"),
        (json!({"schedulerName": "own"}), "another scheduler"),
        (json!({"affinity": alone}), "anti-affinity"),
        (json!({"nodeName": "g1"}), "spec.nodeName"),
    ];
    let claim = json!({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]});
    tricks.extend(
        site.request("GET", "/apis/resource.k8s.io/v1", None)
            .is_ok()
            .then_some((claim, "ResourceClaim")),
    );
    for (trick, why) in tricks {
        let pod = borrower("tricky").spec(trick.clone());
        let made = site.dry_run(pod.clone());
        assert!(!made.body.to_string().contains("nodereserve.dev/reserved"), "{trick}: {made}");
        assert_eq!(
            made.warnings.concat().contains(why),
            !why.contains("negative"),
            "{trick}: {made:?}"
        );
        site.dry_run(pod.clone().tolerate(exact.clone())).refused(403, "does not admit");
        let file = site.sandbox().write("pod.json", Value::from(pod).to_string());
        site.ok(&format!("explain -f {}", file.display())).says("it is no borrower").says(why);
    }

    let gated = json!({"schedulingGates": [{"name": "example.org/wait"}]});
    site.create(borrower("later").spec(gated.clone()));
    site.create(borrower("slow").spec(gated).spec(json!({"terminationGracePeriodSeconds": 3600})));
    let update = |name: &str, patch: Value| {
        site.request("PATCH", &site.path("pod", &format!("guests/{name}")), Some(&patch))
    };
    for change in [
        json!({"terminationGracePeriodSeconds": 3600}),
        json!({"priority": 0}),
        json!({"affinity": alone}),
    ] {
        assert_eq!(update("later", json!({"spec": change})).status, 422, "{change}");
    }
    update("slow", json!([{"op": "add", "path": "/spec/tolerations/-", "value": exact}]))
        .refused(403, "does not admit");
    site.dry_run(
        borrower("elsewhere").with(json!({"metadata": {"namespace": "others"}})).tolerate(exact),
    )
    .refused(403, "does not admit");
}
