//! How a replica stops.

use reserve_tests::{Cluster, Webhook, eventually, signal};

use super::traffic::{self, Traffic};

fn leader(cluster: &Cluster) -> Option<String> {
    let lease = cluster.try_get("lease", "nodereserve/reserve-controller")?;
    lease["spec"]["holderIdentity"].as_str().filter(|name| !name.is_empty()).map(String::from)
}

#[test]
fn after_sigterm_it_is_unready_and_goes_on_answering_until_a_second_signal() {
    let cluster = Cluster::shared();
    let mut webhook = Webhook::options().args("--shutdown-delay 1h").start(&cluster);
    traffic::be_patient(&cluster);
    traffic::reserve_a_node(&cluster);
    let phase = Traffic::start(&cluster).phase("draining", || {
        signal(webhook.pid(), "TERM");
        eventually("it to be unready", || webhook.admin("/readyz").unwrap().status == 503);
    });
    phase.assert_flawless();
    assert!(webhook.admin("/healthz").unwrap().is_ok());
    assert_eq!(webhook.terminate().code(), Some(0));
}

#[test]
fn after_sigterm_it_gives_up_the_lease_and_exits_with_0_when_the_delay_is_over() {
    let cluster = Cluster::shared();
    let mut webhook = Webhook::options().args("--shutdown-delay 3s").start(&cluster);
    eventually("it to lead", || leader(&cluster));
    let start = std::time::Instant::now();
    assert_eq!(webhook.terminate().code(), Some(0));
    assert!(start.elapsed().as_secs() >= 3);
    assert_eq!(leader(&cluster), None);
}
