//! The commands on the manual's pages work as they stand.

use reserve_tests::{Cluster, Outcome, Webhook, binaries, json, objects::*, product, real_node};
use std::{env, fs};

/// The shell commands of a page, each with the exit code that its comment gives.
fn commands(page: &str) -> Vec<(String, i32)> {
    let text = fs::read_to_string(product::workspace().join("docs").join(page)).unwrap();
    let blocks = text
        .split("```sh\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap().replace("\\\n", "").replace("|\n", "|"));
    let code =
        |line: &str| line.split_once("# exit ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
    blocks
        .flat_map(|block| {
            block.lines().map(|line| (line.to_string(), code(line))).collect::<Vec<_>>()
        })
        .collect()
}

fn run(cluster: &Cluster, (line, code): &(String, i32), before: &[&str]) -> Outcome {
    let programs = before
        .iter()
        .chain(&["kubectl"])
        .map(|name| binaries::find(name))
        .chain([product::plugin()]);
    let folders: Vec<_> = programs
        .map(|program| program.parent().unwrap().to_owned())
        .chain(env::split_paths(&env::var_os("PATH").unwrap()))
        .collect();
    let mut shell = cluster.command("bash");
    shell
        .args(["-c", line])
        .current_dir(product::workspace())
        .env("PATH", env::join_paths(folders).unwrap());
    for home in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
        shell.env(home, cluster.sandbox().folder());
    }
    println!("$ {line}");
    Outcome::of(shell.env("IMAGE", "reserve-webhook")).expect(*code)
}

fn transcript(cluster: &Cluster, commands: &[(String, i32)], programs: &[&str]) -> String {
    commands.iter().map(|command| run(cluster, command, programs).stdout).collect()
}

#[test]
fn the_set_up_pages_for_spark_and_dask_can_be_pasted() {
    real_node::run_with_webhook_image(
        "manual::the_set_up_pages_for_spark_and_dask_can_be_pasted",
        |cluster, _| {
            // Without an operating system's label, the webhook's own pods stay off these nodes, which have no kubelet.
            let add = |node: Node| {
                cluster
                    .create(node.with(json!({"metadata": {"labels": {"kubernetes.io/os": null}}})))
            };
            (1..=4).for_each(|index| _ = add(node(&format!("wrk-{index}"))));
            add(node("pool-a")
                .label("k8s.dask.org/node-purpose", "worker")
                .taint("k8s.dask.org_dedicated=worker:NoSchedule"));
            let specs = || {
                cluster
                    .list("nodes", "")
                    .iter()
                    .map(|node| node["spec"].clone())
                    .collect::<Vec<_>>()
            };
            let before = specs();
            for (page, namespace, name) in
                [("spark.md", "spark", "spark"), ("dask.md", "hub", "dask")]
            {
                cluster.namespace(namespace);
                let commands = commands(page);
                run(cluster, &commands[0], &["helm"]);
                // A person takes longer to type the next command than a replica takes to win the Lease.
                reserve_tests::eventually("the installation to settle", || {
                    cluster.reserve("doctor").code == 0
                });
                let output = transcript(cluster, &commands[1..], &[]);
                assert!(
                    output.contains(&format!("is admitted by {name}"))
                        && output.contains("got its toleration"),
                    "{output}"
                );
                assert_eq!(specs(), before);
            }
        },
    );
}

fn add_gpu_nodes(cluster: &Cluster) {
    for index in 1..=8 {
        let name = format!("gpu-{index}");
        cluster.add_node(node(&name).gpus(1).label("nvidia.com/gpu.present", "true"));
        // A synthetic reading of one idle GPU.
        let gpu = "<gpu><fb_memory_usage><used>0 MiB</used></fb_memory_usage><processes/></gpu>";
        let report =
            format!("<nvidia_smi_log><attached_gpus>1</attached_gpus>{gpu}</nvidia_smi_log>");
        cluster.kubelet().set_logs(
            &name,
            &format!("reserve-probe 1\ncanary\nsmi {report}\nsmi-exit 0\nreserve-probe end\n"),
        );
    }
}

#[test]
fn the_hand_over_page_moves_two_nodes_while_a_class_holds_two() {
    let cluster = Cluster::shared();
    add_gpu_nodes(&cluster);
    for index in 1..=8 {
        let namespace = if index <= 2 { "research" } else { "class-ds1" };
        cluster.create(
            pod(namespace, &format!("nb-{index}"))
                .label("notebook-name", "nb")
                .empty_dir("data", "/data")
                .on(&format!("gpu-{index}")),
        );
    }
    let output = transcript(&cluster, &commands("handover.md"), &[]);
    assert!(output.contains("- [x] **gpu-2**") && output.contains("- [ ] **gpu-3**"), "{output}");
    assert_eq!((cluster.list("nodes", "").len(), cluster.list("pods", "class-ds1").len()), (6, 6));
}

#[test]
fn a_class_books_two_gpu_nodes_for_a_week() {
    let cluster = Cluster::shared();
    let _webhook = Webhook::start(&cluster);
    add_gpu_nodes(&cluster);
    reserve_tests::eventually("a leader", || {
        cluster.reserve("doctor").mentions("holds the Lease") && cluster.reserve("doctor").code == 0
    });
    let output = transcript(&cluster, &commands("reservations.md"), &[]);
    assert!(
        output.contains("ml101 is scheduled: 2 open") && output.contains("endTime:"),
        "{output}"
    );
}
