//! The webhook, with every feature on, against OPA.

use crate::{
    measure::{Target::*, code_mib, load, median, peak_mib, report, report_writes_at_rest},
    peers,
    population::{add_nodes, add_reservation, executor, in_parallel, node_name, reservation_name},
};
use reserve_tests::{Cluster, Webhook, json, within};
use std::{ops::Range, time::Duration};

/// Ten nodes for each reservation.
fn reserve(cluster: &Cluster, range: Range<usize>) {
    add_nodes(cluster, range.start * 10..range.end * 10);
    in_parallel(range.clone(), |index| {
        let name = reservation_name(index);
        let nodes: Vec<_> = (index * 10..index * 10 + 10).map(node_name).collect();
        let spec = json!({"mode": "Dedicated", "nodes": {"names": nodes}, "admit": [{"namespaces": [name], "workloads": ["spark-executor"]}]});
        add_reservation(cluster, &name, spec);
    });
    within(Duration::from_secs(300), "every node to be held", || {
        std::thread::sleep(Duration::from_secs(1));
        cluster.list("nres", "").iter().filter(|each| each["status"]["heldNodes"] == 10).count()
            == range.end
    });
}

#[allow(clippy::too_many_lines, reason = "each measurement needs the cluster as the last left it")]
pub fn run() {
    let cluster = Cluster::bare();
    let webhook = Webhook::options().scheduled_drain().kueue().bookings().board().start(&cluster);
    let (opa, opa_url) = peers::opa(&cluster, &webhook);
    cluster.namespace("spark");
    reserve(&cluster, 0..100);

    let kind = json!({"group": "", "version": "v1", "kind": "Pod"});
    let user = json!({"username": "system:serviceaccount:spark:driver", "groups": ["system:serviceaccounts", "system:authenticated"]});
    let request = json!({"uid": "0", "kind": kind, "operation": "CREATE", "namespace": "spark", "userInfo": user, "object": executor("spark")});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
            .to_string();
    assert!(
        webhook.post("/mutate", &review).body["response"]["patch"].is_string(),
        "the executor is not admitted"
    );
    let (body, our_url) =
        (cluster.sandbox().write("review.json", &review), format!("{}/mutate", webhook.url()));
    let rounds = || -> [f64; 4] {
        let runs: Vec<_> = (0..3)
            .map(|_| (load(&cluster, &our_url, &body), load(&cluster, &opa_url, &body)))
            .collect();
        [0, 1, 2, 3].map(|column| {
            median(
                runs.iter()
                    .map(|(ours, theirs)| [ours.0, ours.1, theirs.0, theirs.1][column])
                    .collect(),
            )
        })
    };
    let [rate, p99, opa_rate, opa_p99] = rounds();
    report(
        "/mutate, rate to OPA's",
        format!("{rate:.0}/s and {opa_rate:.0}/s, {} bytes each", review.len()),
        rate / opa_rate,
        "x",
        AtLeast(6.0),
    );
    report(
        "/mutate, p99 to OPA's",
        format!("{p99:.1} ms and {opa_p99:.1} ms"),
        p99 / opa_p99,
        "x",
        AtMost(0.1),
    );
    let opa_memory = format!(
        "{:.0} MiB of it code. OPA {:.0} MiB",
        code_mib(webhook.pid()),
        peak_mib(opa.pid()).unwrap()
    );
    report(
        "webhook memory, 1,000 nodes",
        opa_memory,
        peak_mib(webhook.pid()).unwrap(),
        " MiB",
        AtMost(32.0),
    );

    crate::hooks::run(&cluster, &webhook, &opa_url);

    reserve(&cluster, 100..500);
    report_writes_at_rest(&cluster, "5,000 nodes");
    let [large_rate, _, opa_again, _] = rounds();
    let figures = format!("{large_rate:.0}/s, with OPA at {opa_again:.0}/s");
    report(
        "/mutate at 5,000 nodes, rate to 1,000",
        figures,
        (large_rate / opa_again) / (rate / opa_rate),
        "x",
        AtLeast(0.8),
    );
    report(
        "webhook memory, 5,000 nodes",
        "500 reservations".into(),
        peak_mib(webhook.pid()).unwrap(),
        " MiB",
        AtMost(64.0),
    );
    crate::booking::run(&cluster, || load(&cluster, &our_url, &body).0);
}
