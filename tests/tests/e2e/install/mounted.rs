//! A certificate that the kubelet mounts from a Secret.

use std::{fs, os::unix::fs::symlink, path::Path};

use reserve_tests::{Cluster, Webhook, eventually, pki::Leaf};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::trust;

/// Does as the kubelet does: writes a new folder, then turns the link `..data` to it.
fn project(volume: &Path, version: &str, leaf: &Leaf) {
    fs::create_dir(volume.join(version)).unwrap();
    fs::write(volume.join(version).join("tls.crt"), &leaf.cert).unwrap();
    fs::write(volume.join(version).join("tls.key"), &leaf.key).unwrap();
    symlink(version, volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
}

#[test]
fn a_swapped_pair_is_served_and_a_mismatched_one_is_not() {
    let cluster = Cluster::shared();
    let mut webhook = Webhook::options().unregistered().start(&cluster);
    let [first, second, third] = [(); 3].map(|()| webhook.authority().leaf(&["localhost"]));
    let volume = webhook.cert_file().parent().unwrap().to_owned();
    webhook.kill();
    project(&volume, "..1", &first);
    for name in ["tls.crt", "tls.key"] {
        fs::remove_file(volume.join(name)).unwrap();
        symlink(Path::new("..data").join(name), volume.join(name)).unwrap();
    }
    webhook.restart();
    let serves = |leaf: &Leaf| {
        let served = trust::served(&webhook.url(), "localhost", &webhook.authority().pem());
        served == Some(CertificateDer::from_pem_slice(leaf.cert.as_bytes()).unwrap())
    };
    assert!(serves(&first));

    project(&volume, "..2", &second);
    eventually("the second pair", || serves(&second));

    let complaints = || webhook.logs().matches("the key does not belong").count();
    let earlier = complaints();
    project(&volume, "..3", &Leaf { cert: third.cert.clone(), key: first.key });
    eventually("the complaint", || complaints() > earlier);
    assert!(serves(&second));
    assert!(webhook.admin("/readyz").unwrap().is_ok());

    project(&volume, "..4", &third);
    eventually("the third pair", || serves(&third));
}
