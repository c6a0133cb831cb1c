//! The commands on the manual's pages work as they stand.

mod recipes;
mod tenants;

use reserve_tests::{Cluster, Outcome, Webhook, binaries, json, objects::*, product, real_node};
use std::{env, fs};

fn blocks(page: &str, language: &str) -> Vec<String> {
    blocks_in(&fs::read_to_string(product::workspace().join("docs").join(page)).unwrap(), language)
}

/// The blocks in one language. Their dates are moved to 2038, which has the weekdays of 2027.
fn blocks_in(text: &str, language: &str) -> Vec<String> {
    let block = |rest: &str| rest.split("```").next().unwrap().replace("2027", "2038");
    text.split(&format!("```{language}\n")).skip(1).map(block).collect()
}

fn commands(page: &str) -> Vec<(String, i32)> {
    blocks(page, "sh").iter().flat_map(|block| commands_in(block)).collect()
}

/// The shell commands of a block, each with the exit code that its comment gives.
fn commands_in(block: &str) -> Vec<(String, i32)> {
    let joined = block.replace("\\\n", "").replace("|\n", "|");
    let code =
        |line: &str| line.split_once("# exit ").map_or(0, |(_, rest)| rest[..1].parse().unwrap());
    joined.lines().map(|line| (line.to_string(), code(line))).collect()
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
        .current_dir(if before.is_empty() {
            cluster.sandbox().folder()
        } else {
            product::workspace()
        })
        .env("PATH", env::join_paths(folders).unwrap());
    for home in ["HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"] {
        shell.env(home, cluster.sandbox().folder());
    }
    println!("$ {line}");
    Outcome::of(shell.env("IMAGE", "reserve-webhook")).expect(*code)
}

fn transcript(cluster: &Cluster, commands: &[(String, i32)], programs: &[&str]) -> String {
    let (exports, others): (Vec<_>, Vec<_>) =
        commands.iter().partition(|(line, _)| line.starts_with("export "));
    let exports: String = exports.iter().map(|(line, _)| format!("{line}; ")).collect();
    let outcomes =
        others.iter().map(|(line, code)| run(cluster, &(exports.clone() + line, *code), programs));
    outcomes.map(|it| it.stdout + &it.stderr).inspect(|output| println!("{output}")).collect()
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

/// Four GPU nodes, another node, and a controller that leads.
fn booking_site(cluster: &Cluster, namespaces: &[&str]) -> Webhook {
    let webhook = Webhook::options().scheduled_drain().bookings().start(cluster);
    for index in 1..=4 {
        cluster.add_node(
            node(&format!("gpu-{index}")).gpus(4).label("nvidia.com/gpu.product", "A100"),
        );
    }
    cluster.add_node(node("cpu-1"));
    namespaces.iter().for_each(|name| cluster.namespace(name));
    reserve_tests::eventually("a leader", || {
        let doctor = cluster.reserve("doctor");
        doctor.mentions("holds the Lease") && doctor.code == 0
    });
    webhook
}

#[test]
fn the_booking_page_books_a_term() {
    let cluster = Cluster::shared();
    let _webhook = booking_site(&cluster, &["ml101", "ml101-staff", "vision", "nlp", "lab"]);
    let output = transcript(&cluster, &commands("booking.md"), &[]);
    assert!(output.contains("--start 2038-03-11T21:00:00Z"), "the refusal names another time");
    for shown in blocks("booking.md", "text") {
        assert!(output.contains(&shown), "the page shows what was not printed:\n{shown}");
    }
}

#[test]
fn the_page_on_deadlines_stores_two_drains_and_takes_one_back() {
    let cluster = Cluster::shared();
    let _webhook = booking_site(&cluster, &["workshop", "class-ds1"]);
    cluster.create(pod("research", "job").on("gpu-3"));
    transcript(&cluster, &commands("deadlines.md"), &[]);
    let drain = |name| cluster.get("nres", name)["spec"]["drain"].take();
    assert_eq!(
        (drain("workshop"), drain("move")),
        (json!({"notice": "30m", "force": true, "stopNotebooks": true}), json!(null))
    );
}

#[test]
fn the_page_on_lending_lends_and_reports_usage() {
    let cluster = Cluster::shared();
    let _webhook = booking_site(&cluster, &["lab"]);
    let output = transcript(&cluster, &commands("lending.md"), &[]);
    assert!(output.contains("students-*"));
    assert!(
        fs::read_to_string(cluster.sandbox().folder().join("term.csv"))
            .unwrap()
            .contains("\"lab\",")
    );
}
