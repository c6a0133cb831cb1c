//! From the chart and the image of the last release to these, on a real node.

use reserve_tests::{eventually, product, real_node};

use super::{
    installation::Installation,
    traffic::{self, RESERVED, Traffic},
};

#[test]
fn an_upgrade_from_the_last_release_refuses_no_pod() {
    let name = "install::upgrade::an_upgrade_from_the_last_release_refuses_no_pod";
    real_node::run_with_released_image(name, |node, released| {
        let webhook = Installation(node);
        node.helm(&format!(
            "install nodereserve '{}' --namespace nodereserve --create-namespace --wait \
             --set timeoutSeconds=10 --set image.tag=released",
            released.join("manifests/chart").display()
        ))
        .expect(0);
        webhook.await_replicas(2, &[]);
        traffic::reserve_a_node(node);
        traffic::add_node(node, "wrk-2");
        let book = "taint class --nodes wrk-2 -n class --start +1d --lead 1h";
        node.reserve(book).expect(1).says("schema revision 1");
        let version = || node.get("node", RESERVED)["metadata"]["resourceVersion"].take();
        let (before, traffic) = (version(), Traffic::start(node));

        let schema = traffic.phase("apply the CRD", || {
            let crds = product::workspace().join("manifests/chart/crds");
            webhook
                .kubectl(&format!("apply --server-side --force-conflicts -f '{}'", crds.display()));
            webhook.leader();
            node.reserve(book).expect(1).says("the webhook is older");
        });
        let chart = traffic.phase("upgrade the chart", || {
            let old = webhook.names();
            node.helm(
                "upgrade nodereserve manifests/chart --namespace nodereserve \
                 --reset-then-reuse-values --wait --set image.tag=",
            )
            .expect(0);
            webhook.await_replicas(2, &old);
        });
        drop(traffic);
        println!("\n{}", traffic::table(&[&schema, &chart]));
        schema.assert_flawless();
        chart.assert_flawless();

        assert_eq!(version(), before);
        eventually("the new leader to take the new flags", || node.reserve(book).code == 0);
        node.reserve("drain class --at start --yes").expect(1).says("scheduledDrain.enabled");
        node.reserve("doctor").expect(0);
    });
}
