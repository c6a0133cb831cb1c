//! `doctor`.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use reserve_tests::{Webhook, eventually, http::Server, json, objects::pod, pki::Authority};

use super::*;

/// Waits until `doctor` fails the check for this cause, since the API server takes a moment to see a change.
#[track_caller]
fn diagnoses(site: &Site, check: &str, cause: &str) {
    let outcome = eventually(&format!("doctor to say {cause:?}"), || {
        Some(site.reserve("doctor -o json")).filter(|outcome| outcome.mentions(cause))
    });
    let checks = &outcome.expect(3).json()["checks"];
    let check = named(checks, check);
    assert!(check["result"] == "failed" && text(&check["detail"]).contains(cause), "{check:#}");
    assert!(!text(&check["remedy"]).is_empty(), "{check:#}");
}

fn edit_hooks(site: &Site, patch: Value) {
    for kind in ["mutatingwebhookconfiguration", "validatingwebhookconfiguration"] {
        let mut hooks = site.get(kind, "nodereserve")["webhooks"].take();
        for hook in hooks.as_array_mut().unwrap() {
            reserve_tests::objects::merge(hook, patch.clone());
        }
        site.merge_patch(kind, "nodereserve", json!({"webhooks": hooks}));
    }
}

#[test]
fn a_healthy_install_passes_and_a_broken_one_has_its_cause_named() {
    let site = Site::with_nodes(&["n1"]);
    site.namespace("team-a");
    let mut webhook = Webhook::start(&site);
    site.ok("taint r --nodes n1 -n team-a");
    let healthy = eventually("a clean bill of health", || {
        Some(site.reserve("doctor -o json")).filter(|outcome| outcome.code == 0)
    });
    for check in ["controller", "injection", "denial", "drift"] {
        assert_eq!(named(&healthy.json()["checks"], check)["result"], "ok", "{check}");
    }
    assert!(site.list("pods", "").is_empty(), "its pods are dry runs");

    let wrong = BASE64_STANDARD.encode(Authority::mint().pem());
    edit_hooks(&site, json!({"clientConfig": {"caBundle": wrong}}));
    diagnoses(&site, "API server to webhook", "caBundle does not match");

    webhook.kill();
    diagnoses(&site, "API server to webhook", "no replica");

    let silent = Server::start(|mut stream| _ = io::copy(&mut stream, &mut io::sink()));
    let url = silent.url().replace("http:", "https:");
    edit_hooks(&site, json!({"clientConfig": {"url": url}, "timeoutSeconds": 1}));
    diagnoses(&site, "API server to webhook", "never answers");
}

#[test]
fn a_missing_webhook_drift_and_a_pod_that_missed_its_toleration_are_each_named() {
    let site = Site::with_nodes(&["n1"]);
    site.ok("taint r --nodes n1 -n team-a");
    site.create(pod("team-a", "late").spec(json!({"nodeSelector": {"no": "such-node"}})));
    diagnoses(&site, "webhooks", "not installed");
    diagnoses(&site, "controller", "nobody holds");
    diagnoses(&site, "Pending pods", "team-a/late");
    site.kubectl("taint node n1 nodereserve.dev/reserved-").expect(0);
    diagnoses(&site, "reservation r", "n1: lacks its taint");
}

#[test]
fn a_pod_that_can_no_longer_be_given_its_toleration_is_named() {
    let site = Site::with_nodes(&["n1", "n2"]);
    site.ok("taint a --nodes n1 -n team-a --taint shared=yes:NoSchedule");
    site.ok("taint b --nodes n2 -n team-b --taint shared=yes:NoSchedule");
    site.create(pod("team-a", "lost").spec(json!({"nodeSelector": {"no": "such-node"}})));
    site.reserve("doctor").expect(3).says("team-a/lost").says("create them again");
}
