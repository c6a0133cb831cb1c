//! The certificates that the webhook makes for itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use reserve_tests::{Cluster, Value, Webhook, eventually, json};

use super::{
    traffic::{self, Traffic},
    trust::{self, CONFIGURATIONS, SECRET},
};

const STORED: &str = include_str!("../../../stored/tls-secret-1.yaml");

fn first_replica(cluster: &Cluster) -> Webhook {
    Webhook::options().own_certificates().start(cluster)
}

fn another_replica(cluster: &Cluster) -> Webhook {
    Webhook::options().own_certificates().unregistered().start(cluster)
}

#[test]
fn replicas_that_start_together_share_one_ca() {
    let cluster = Cluster::shared();
    let mut replicas = [first_replica(&cluster), another_replica(&cluster)];
    replicas.iter_mut().for_each(Webhook::kill);
    cluster.delete("secret", SECRET);
    std::thread::scope(|scope| {
        for replica in &mut replicas {
            scope.spawn(|| replica.restart());
        }
    });

    let authority = trust::stored(&cluster, "ca.crt");
    assert!(replicas.iter().all(|replica| trust::is_signed_by(&replica.url(), &authority)));
    eventually("the bundles", || trust::bundles(&cluster).iter().all(|it| *it == authority));
}

#[test]
fn a_blanked_bundle_is_put_back() {
    let cluster = Cluster::shared();
    let _webhook = first_replica(&cluster);
    let before = trust::bundles(&cluster);
    for kind in CONFIGURATIONS {
        let blank = json!([{"op": "remove", "path": "/webhooks/1/clientConfig/caBundle"}]);
        cluster.request("PATCH", &cluster.path(kind, "nodereserve"), Some(&blank)).ok();
    }
    eventually("the bundles", || trust::bundles(&cluster) == before);
}

#[test]
fn a_deleted_secret_gets_a_new_ca_and_no_admission_fails() {
    let cluster = Cluster::shared();
    let replicas = [first_replica(&cluster), another_replica(&cluster)];
    traffic::be_patient(&cluster);
    traffic::reserve_a_node(&cluster);
    let old = trust::stored(&cluster, "ca.crt");
    let phase = Traffic::start(&cluster).phase("delete the Secret", || {
        cluster.delete("secret", SECRET);
        trust::await_new_authority(&cluster, &replicas.each_ref().map(Webhook::url), &old);
    });
    phase.assert_flawless();
}

#[test]
fn a_damaged_key_is_replaced_under_the_same_ca() {
    let cluster = Cluster::shared();
    let mut webhook = first_replica(&cluster);
    let authority = trust::stored(&cluster, "ca.crt");
    webhook.kill();
    cluster.merge_patch("secret", SECRET, json!({"stringData": {"tls.key": "not a key"}}));
    webhook.restart();
    assert!(trust::is_signed_by(&webhook.url(), &authority));
}

#[test]
fn a_secret_of_a_newer_format_is_served_and_left_alone() {
    let cluster = Cluster::shared();
    let webhook = first_replica(&cluster);
    let annotations = json!({"nodereserve.dev/format": "2", "nodereserve.dev/rotate": "now"});
    let newer =
        cluster.merge_patch("secret", SECRET, json!({"metadata": {"annotations": annotations}}));
    eventually("the warning", || webhook.logs().contains("upgrade the webhook"));
    assert_eq!(cluster.get("secret", SECRET), newer);
    assert!(trust::is_signed_by(&webhook.url(), &trust::stored(&cluster, "ca.crt")));
}

/// Starts from a Secret in the middle of a rotation, and expects that rotation to be finished.
fn resume(secret: Value) {
    let cluster = Cluster::shared();
    let staged = trust::decode(&cluster.create(secret)["data"]["next-ca.crt"]);
    let webhook = first_replica(&cluster);
    eventually("the staged CA to take over", || {
        // Once it is old, it is itself replaced at once.
        ["ca.crt", "previous-ca.crt"].iter().any(|key| trust::stored(&cluster, key) == staged)
    });
    eventually("a certificate that every hook trusts", || {
        trust::bundles(&cluster).iter().all(|bundle| trust::is_signed_by(&webhook.url(), bundle))
    });
}

#[test]
fn the_stored_secret_still_opens() {
    resume(serde_saphyr::from_str(STORED).unwrap());
}

/// Also shows that the test above outlives the sample's certificates.
#[test]
fn a_secret_whose_certificates_have_all_expired_is_renewed() {
    let mut secret: Value = serde_saphyr::from_str(STORED).unwrap();
    for name in ["ca", "next-ca", "tls"] {
        let data = &mut secret["data"];
        let key = rcgen::KeyPair::from_pem(&trust::decode(&data[format!("{name}.key")])).unwrap();
        let mut expired = rcgen::CertificateParams::default();
        expired.distinguished_name.push(rcgen::DnType::CommonName, name);
        expired.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Constrained(0));
        expired.not_after = rcgen::date_time_ymd(2020, 1, 1);
        let pem = expired.self_signed(&key).unwrap().pem();
        data[format!("{name}.crt")] = BASE64_STANDARD.encode(pem).into();
    }
    resume(secret);
}
