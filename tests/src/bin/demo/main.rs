//! `cargo demo`: the whole product on a real control plane, with simulated nodes.

mod dask;
mod gpus;
mod handover;
mod spark;
mod stage;

use reserve_tests::{Cluster, Webhook, binaries, product};
use stage::Stage;

fn main() {
    let keep = match std::env::args().nth(1).as_deref() {
        None => false,
        Some("--keep") => true,
        Some(_) => {
            eprintln!(
                "usage: cargo demo [--keep]\n  --keep  stay up afterwards, to try commands by hand"
            );
            std::process::exit(2);
        }
    };
    println!(
        "Building, then starting etcd, the API server, the scheduler, the controller manager and the webhook."
    );
    println!(
        "Those are real. The nodes, the people and the GPU readings are simulated: no container runs."
    );
    let plugin = product::plugin();
    let cluster = Cluster::start();
    let _webhook = Webhook::options().scheduled_drain().start(&cluster);
    let stage = Stage(&cluster);
    spark::play(&stage);
    dask::play(&stage);
    handover::play(&stage);
    stage.act("Is it all in order?");
    stage.run("reserve doctor", 0);

    if !keep {
        return println!(
            "\nThat is all. `cargo demo --keep` leaves the cluster up, to try commands by hand."
        );
    }
    let kubectl = binaries::find("kubectl");
    println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
    println!("  export KUBECONFIG='{}'", cluster.kubeconfig().display());
    println!(
        "  export PATH='{}':'{}':\"$PATH\"",
        plugin.parent().unwrap().display(),
        kubectl.parent().unwrap().display()
    );
    println!("  kubectl reserve status\n  kubectl reserve --help");
    loop {
        std::thread::park();
    }
}
