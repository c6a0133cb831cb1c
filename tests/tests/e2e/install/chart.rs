//! What the chart renders. No cluster is involved.

use reserve_model::reservation::schema;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use reserve_tests::{Outcome, Value, binaries, json, pki::Authority, product};

/// `flags` are split at spaces, and `last` is not.
fn helm_template(flags: &str, last: &[&str]) -> Outcome {
    let mut helm = Command::new(binaries::find("helm"));
    helm.current_dir(product::workspace()).env("KUBECONFIG", "/dev/null");
    helm.args([
        "template",
        "any-name",
        "manifests/chart",
        "--namespace=ops",
        "--kube-version=1.30.0",
    ]);
    Outcome::of(helm.args(flags.split_whitespace()).args(last))
}

struct Rendered(Vec<Value>);

impl Rendered {
    fn with(flags: &str, last: &[&str]) -> Rendered {
        Rendered(serde_saphyr::from_multiple(&helm_template(flags, last).expect(0).stdout).unwrap())
    }

    fn all(&self, kind: &str) -> Vec<&Value> {
        self.0.iter().filter(|object| object["kind"] == kind).collect()
    }

    fn configurations(&self) -> [&Value; 2] {
        ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"].map(|it| self.all(it)[0])
    }

    fn bundles(&self) -> Vec<Option<&Value>> {
        let hooks = self.configurations().map(|it| it["webhooks"].as_array().unwrap());
        hooks.into_iter().flatten().map(|hook| hook["clientConfig"].get("caBundle")).collect()
    }

    #[track_caller]
    fn assert_mounts_only(&self, secret: &Value) {
        let pod = &self.all("Deployment")[0]["spec"]["template"]["spec"];
        assert_eq!(pod["volumes"][0]["secret"]["secretName"], *secret);
        assert!(pod["containers"][0]["args"].to_string().contains("--tls-cert=/tls/tls.crt"));
        let roles = [self.all("Role"), self.all("ClusterRole")].concat();
        for role in roles.iter().filter(|role| role["metadata"]["name"] == "reserve-webhook") {
            let rules = role["rules"].to_string();
            assert!(!rules.contains("secrets") && !rules.contains("webhookconfigurations"));
        }
    }
}

#[test]
fn the_committed_manifests_are_what_the_chart_renders() {
    let mut script = Command::new(product::workspace().join("scripts/render-manifests"));
    Outcome::of(script.arg("--check").env("HELM", binaries::find("helm"))).expect(0);
}

#[test]
fn renders_are_identical_and_hold_no_bundle_or_secret() {
    for flags in ["", "--set tls.mode=cert-manager"] {
        let [first, second] = [(); 2].map(|()| helm_template(flags, &[]).expect(0).stdout);
        assert_eq!(first, second);
        let rendered = Rendered::with(flags, &[]);
        assert_eq!(rendered.bundles(), [None; 5]);
        assert!(rendered.all("Secret").is_empty());
    }
}

#[test]
fn cert_manager_issues_the_mounted_secret_and_injects_its_ca() {
    for (issuer, name, issuers) in
        [("", "reserve-webhook-ca", 2), ("--set tls.issuerRef.name=campus", "campus", 0)]
    {
        let rendered = Rendered::with(&format!("--set tls.mode=cert-manager {issuer}"), &[]);
        let certificates = rendered.all("Certificate");
        let leaf = certificates.iter().find(|it| it["metadata"]["name"] == "reserve-webhook");
        let leaf = &leaf.unwrap()["spec"];
        assert_eq!(leaf["dnsNames"], json!(["reserve-webhook.ops.svc"]));
        assert_eq!(leaf["issuerRef"]["name"], name);
        assert_eq!(rendered.all("Issuer").len(), issuers);
        rendered.assert_mounts_only(&leaf["secretName"]);
        for configuration in rendered.configurations() {
            let annotations = &configuration["metadata"]["annotations"];
            assert_eq!(annotations["cert-manager.io/inject-ca-from"], "ops/reserve-webhook");
        }
    }
}

#[test]
fn an_existing_secret_is_mounted_and_its_ca_is_in_every_hook() {
    let authority = Authority::mint().pem();
    let rendered = Rendered::with(
        "--set tls.mode=existing-secret,tls.secretName=mine --set-literal",
        &[&format!("tls.caBundle={authority}")],
    );
    rendered.assert_mounts_only(&json!("mine"));
    assert_eq!(rendered.bundles(), [Some(&BASE64_STANDARD.encode(authority).into()); 5]);
}

#[test]
fn monitoring_is_rendered_on_request_and_scrapes_the_admin_port() {
    assert!(Rendered::with("", &[]).all("ServiceMonitor").is_empty());
    let rendered = Rendered::with(
        "--set serviceMonitor.enabled=true,serviceMonitor.labels.team=a,prometheusRule.enabled=true",
        &[],
    );
    let (monitor, service) = (rendered.all("ServiceMonitor")[0], rendered.all("Service")[0]);
    assert_eq!(monitor["metadata"]["labels"]["team"], "a");
    assert_eq!(monitor["spec"]["endpoints"][0]["port"], service["spec"]["ports"][1]["name"]);
    for (key, value) in monitor["spec"]["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(service["metadata"]["labels"][key], *value);
    }
    assert!(
        rendered.all("PrometheusRule")[0]["spec"]["groups"][0]["rules"][0]["alert"].is_string()
    );
}

#[test]
fn a_bad_value_is_refused_by_name() {
    for (value, named) in [
        ("replica=3", "replica"),
        ("timeoutSeconds=31", "timeoutSeconds"),
        ("adminPort=8443", "adminPort"),
        ("exemptNamespaces={*}", "exemptNamespaces"),
        ("exemptNamespaces={Team A}", "exemptNamespaces"),
        ("taintKeys={dedicated=spark:NoSchedule}", "taintKeys"),
        ("taintKeys={node.kubernetes.io/not-ready}", "taintKeys"),
        ("tls.mode=acme", "mode"),
        ("tls.mode=existing-secret,tls.secretName=mine", "caBundle"),
        ("tls.secretName=mine", "secretName"),
        ("tls.issuerRef.name=campus", "issuerRef"),
    ] {
        let refusal = helm_template("--set", &[value]).expect(1);
        assert!(refusal.stderr.contains(named), "{refusal}");
    }
}

#[test]
fn openshifts_namespaces_are_exempt_only_where_it_is_found_or_declared() {
    let found = "--api-versions=security.openshift.io/v1";
    for (flags, exempt) in [("", false), (found, true), ("--set=openshift=true", true)] {
        let rendered = Rendered::with(flags, &[]);
        let closed = &rendered.configurations()[1]["webhooks"][0];
        assert_eq!(closed["matchConditions"].to_string().contains("openshift-"), exempt, "{flags}");
        assert_eq!(
            rendered.all("Deployment")[0].to_string().contains("openshift-*"),
            exempt,
            "{flags}"
        );
    }
}

#[test]
fn the_hooks_ask_the_admissions_enforcer_of_aks_to_leave_them_alone() {
    for configuration in Rendered::with("", &[]).configurations() {
        for place in ["labels", "annotations"] {
            assert_eq!(configuration["metadata"][place]["admissions.enforcer/disabled"], "true");
        }
    }
}

#[test]
fn only_its_value_gives_the_controller_the_right_to_evict() {
    for (flags, evicts) in [
        ("", false),
        ("--set scheduledDrain=null,notices=null", false),
        ("--set scheduledDrain.enabled=true,notices.urlSecret=chat", true),
    ] {
        let rendered = Rendered::with(flags, &[]);
        let role = rendered
            .all("ClusterRole")
            .into_iter()
            .find(|it| it["metadata"]["name"] == "reserve-webhook");
        let (role, deployment) =
            (role.unwrap().to_string(), rendered.all("Deployment")[0].to_string());
        let given = [
            role.contains("pods/eviction"),
            deployment.contains("--scheduled-drain"),
            deployment.contains("--notice-url-file"),
            deployment.contains(r#""secretName":"chat""#),
        ];
        assert_eq!(given, [evicts; 4], "{flags}");
        assert_eq!(rendered.all("ValidatingAdmissionPolicyBinding").len(), 2);
        let revision =
            &rendered.configurations()[1]["metadata"]["annotations"][schema::REVISION_ANNOTATION];
        assert_eq!(*revision, schema::REVISION.to_string());
    }
}

#[test]
fn rights_to_kueue_come_only_with_its_value() {
    let roles = |flags| json!(Rendered::with(flags, &[]).all("ClusterRole")).to_string();
    assert!(!roles("--set scheduledDrain.enabled=true").contains("kueue"));
    assert!(roles("--set kueue.enabled=true").contains("clusterqueues"));
    let enabled = Rendered::with("--set kueue.enabled=true", &[]);
    assert!(enabled.all("Deployment")[0].to_string().contains("--kueue"));
}

#[test]
fn the_board_has_a_port_and_a_service_only_with_its_value() {
    assert_eq!(Rendered::with("", &[]).all("Service").len(), 1);
    let enabled = Rendered::with("--set board.enabled=true,timeZone=Europe/Berlin", &[]);
    assert_eq!(enabled.all("Service")[1]["spec"]["ports"][0]["targetPort"], "board");
    let deployment = enabled.all("Deployment")[0].to_string();
    assert!(
        deployment.contains("--board-listen=0.0.0.0:8081")
            && !deployment.contains("--board-details")
    );
    assert!(deployment.contains("--time-zone=Europe/Berlin"));
    helm_template("--set board.enabled=true,board.port=8080", &[]).expect(1).says("must differ");
}
