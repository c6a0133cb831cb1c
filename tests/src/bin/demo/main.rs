//! `cargo demo`: the whole product on a real control plane, with simulated nodes.

mod booking;
mod dask;
mod gpus;
mod handover;
mod spark;
mod stage;
mod tenants;

use reserve_tests::{Cluster, Webhook, binaries, objects::node, product};
use stage::Stage;

type Job = (&'static str, fn(&Stage));

const JOBS: [Job; 5] = [
    ("spark", spark::play),
    ("dask", dask::play),
    ("handover", handover::play),
    ("booking", booking::play),
    ("tenants", tenants::play),
];

fn main() {
    let (flags, asked): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word == "--keep");
    if let Some(unknown) = asked.iter().find(|word| JOBS.iter().all(|(name, _)| name != word)) {
        let names = JOBS.map(|(name, _)| name).join("|");
        eprintln!(
            "There is no job {unknown:?}.\nusage: cargo demo [{names}] [--keep]\n  --keep  stay up afterwards, to try commands by hand"
        );
        std::process::exit(2);
    }
    println!(
        "Building, then starting etcd, the API server, the scheduler, the controller manager and the webhook."
    );
    println!(
        "Those are real. The nodes, the people and the GPU readings are simulated: no container runs."
    );
    let plugin = product::plugin();
    let cluster = Cluster::start();
    let webhook = Webhook::options().scheduled_drain().bookings().board().start(&cluster);
    let stage = Stage(&cluster);
    reserve_tests::eventually("a leader", || webhook.metric("reserve_leader", &[]) == 1.0);
    stage.add_node(node("control").control_plane());
    (1..=4).for_each(|index| _ = stage.add_node(node(&format!("wrk-{index}"))));
    for (_, play) in
        JOBS.iter().filter(|(name, _)| asked.is_empty() || asked.iter().any(|word| word == name))
    {
        play(&stage);
    }
    stage.act("Is it all in order?");
    stage.run("reserve doctor", 0);

    if flags.is_empty() {
        return println!(
            "\nThat is all. `cargo demo --keep` leaves the cluster up, to try commands by hand."
        );
    }
    let kubectl = binaries::find("kubectl");
    let tenant = reserve_tests::tutorial::prepare(&cluster);
    println!("\nThe cluster stays up until Ctrl-C. In another terminal:\n");
    println!("  export KUBECONFIG='{}'", cluster.kubeconfig().display());
    println!("  export TENANT='{}'", tenant.display());
    println!(
        "  export PATH='{}':'{}':\"$PATH\"",
        plugin.parent().unwrap().display(),
        kubectl.parent().unwrap().display()
    );
    println!("  kubectl reserve status\n  kubectl reserve --help");
    println!(
        "\nKUBECONFIG is the admin's, and TENANT a lecturer's. docs/tutorial.md goes on from here."
    );
    println!("The board is at http://{}/", webhook.board_address());
    loop {
        std::thread::park();
    }
}
