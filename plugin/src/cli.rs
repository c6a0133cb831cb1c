//! The verbs, and their help.

use crate::{args::Connection, command::*};
use clap::{Parser, Subcommand};
use std::ffi::OsString;

const HELP: &str = "\
{about}

{usage-heading} {usage}

Keep nodes for some pods, such as Spark's or Dask's:
  taint     Dedicate nodes to some pods, or close them with a taint
  status    Show each node's state, and the next command to run
  release   Give nodes back, as they were

Book GPUs, with taint's --count, --gpus, --start, --every and --lend:
  calendar  Show what is booked and what is free, on a timeline
  usage     Show what was used, lent and left idle, by reservation, account or month
  export    Print reservations as YAML, for Git or a restore

Let tenants book for themselves:
  offer     Offer a pool within limits. Alone: show the offers, and what is left of your limits
  book      Book GPUs for your namespace, or change a booking
  cancel    Give a booking back
  approve   Allow a booking that waits. Alone: list those
  deny      Refuse a booking that waits

Empty nodes and hand them over:
  rank      Order nodes by how little it would disrupt to empty them
  cordon    Close nodes to new pods
  blockers  Show the pods that are still on nodes, and what evicting them would lose
  notify    Print a notice for each person who has to move
  wait      Wait until nodes are empty, or their GPUs clear
  drain     Evict what may be evicted, now or at a time. Nothing else removes a pod
  verify    Check that no process uses the nodes' GPUs
  handover  Record that nodes are closed, empty and clear

Troubleshoot:
  explain   Say where a pod can run, when it has to go, or why it waits
  doctor    Check the installation
  sync      Apply every reservation once, where no controller runs
  version   Print the versions of the plugin and the webhook

Exit codes: 0 done, empty or clear; 1 error or refusal; 2 usage; 3 blocked, busy, drifted, overdue,
timed out or waiting for approval; 4 unknown or incomplete.

`kubectl reserve VERB --help` has examples, and kubectl's connection flags, such as --context.
";

/// Reserve Kubernetes nodes, see what still blocks them, and verify that their GPUs are clear.
#[derive(Parser)]
#[command(name = "kubectl-reserve", bin_name = "kubectl reserve", version)]
#[command(
    help_template = HELP,
    max_term_width = 100,
    arg_required_else_help = true,
    subcommand_value_name = "VERB",
    override_usage = "kubectl reserve VERB [OPTIONS]"
)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Dedicate nodes to some pods, or close them with a taint. Run it again to change what you name
    #[command(after_help = "Examples:
  # Keep two nodes for Spark executors
  kubectl reserve taint spark --nodes wrk-1,wrk-2 -n spark --for spark-executor

  # Follow an autoscaled pool, and adopt the taint that it has
  kubectl reserve taint dask -l k8s.dask.org/node-purpose=worker -n hub --for dask-worker

  # Two GPU nodes for a class, for a week
  kubectl reserve taint class -l nvidia.com/gpu.present=true --count 2 -n shared \\
    --pod-selector class=ml101 --start '2027-01-11 09:00' --duration 7d
  # The same every Tuesday and Thursday until May
  kubectl reserve taint class -l nvidia.com/gpu.present=true --count 2 -n ml101 \\
    --every 'Tue,Thu 14:00-16:00 America/New_York' --end 2027-05-01 --lead 30m
  # 16 GPUs for 3 days, as soon as they are free
  kubectl reserve taint run -l nvidia.com/gpu.product=A100 --gpus 16 -n lab \\
    --start earliest --duration 3d --replace-failed")]
    Taint(Box<taint::Args>),
    /// Close nodes to new pods. Running pods stay. Run it again to change what you name
    #[command(after_help = "Examples:
  # Close the four GPU nodes that are least in use, and leave a class alone
  kubectl reserve cordon move -l nvidia.com/gpu.present=true --count 4 --protect class-ds1 \\
    --empty-by 2027-02-01 --reason 'GPUs for the bare-metal pool' --contact ops@example.org

  # Print the object for GitOps, and change nothing
  kubectl reserve cordon move --nodes 'wrk-[94-96,101]' --dry-run -o yaml")]
    Cordon(Box<cordon::Args>),
    /// Give nodes back, as they were. Taints and cordons that others put there stay
    #[command(after_help = "Examples:
  kubectl reserve release spark
  kubectl reserve release move --nodes wrk-94

  # Before uninstalling
  kubectl reserve release --all")]
    Release(release::Args),
    /// Show each node's state, the strangers on it, and the next command to run
    #[command(after_help = "Examples:
  kubectl reserve status

  # In a script, the night before a class
  kubectl reserve status class --check

  # A checklist to paste into a ticket
  kubectl reserve status move -o markdown")]
    Status(status::Args),
    /// Show what is booked and what is free, on a timeline
    #[command(after_help = "Examples:
  kubectl reserve calendar
  kubectl reserve calendar -l nvidia.com/gpu.present=true --start 2027-01-11 --duration 16w
  # For a browser, and for a calendar program
  kubectl reserve calendar -o html > calendar.html
  kubectl reserve calendar --duration 90d -o ics > reservations.ics")]
    Calendar(calendar::Args),
    /// Show what was used, lent and left idle, in GPU and CPU hours
    #[command(after_help = "Examples:
  kubectl reserve usage
  kubectl reserve usage --month 2027-03
  kubectl reserve usage --month 2027-03 --by account,model -o csv > march.csv
  kubectl reserve usage --start 2027-01-11 --end 2027-05-01 -o html > term.html")]
    Usage(usage::Args),
    /// Print reservations as YAML that kubectl apply takes, for Git or a restore
    #[command(after_help = "Examples:
  kubectl reserve export > reservations.yaml
  kubectl reserve export --all > backup.yaml")]
    Export(export::Args),
    /// Offer a pool to tenants, or change an offer. Alone: show the offers, and what is left of your limits
    #[command(after_help = "Examples:
  kubectl reserve offer -n course-ml

  # Courses get up to 8 A100s at a time. More waits for a person
  kubectl reserve offer a100 -l nvidia.com/gpu.product=A100 -n 'course-*' \\
    --max-gpus 8 --max-duration 3d --max-gpu-hours 400 --approval over-limit --no-show 30m
  # Have the nodes cleared for each start
  kubectl reserve offer a100 --lead 30m --drain --force")]
    Offer(Box<tenants::offer::Args>),
    /// Book GPUs for your namespace. Run it again to change what you name
    #[command(after_help = "Examples:
  kubectl reserve book run -n course-ml --gpus 8 --start earliest --duration 4h
  kubectl reserve book run -n course-ml --extend 1h

  # Every Tuesday until May, but for one
  kubectl reserve book lab -n course-ml --gpus 4 --every 'Tue 14:00-16:00' --end 2027-05-01
  kubectl reserve book lab -n course-ml --skip 2027-03-16

It exits 0 if granted, 3 if it waits for approval, 1 if refused, and 4 with no answer.")]
    Book(Box<tenants::book::Args>),
    /// Give a booking back. Running pods stay
    #[command(after_help = "Examples:
  kubectl reserve cancel run -n course-ml")]
    Cancel(tenants::cancel::Args),
    /// Allow a booking that waits for approval, whatever its limits. Alone: list those that wait
    #[command(after_help = "Examples:
  kubectl reserve approve
  kubectl reserve approve course-ml/exam")]
    Approve(tenants::approve::ApproveArgs),
    /// Refuse a booking that waits for approval
    #[command(after_help = "Examples:
  kubectl reserve deny course-ml/exam --reason 'Please split it over two days'")]
    Deny(tenants::approve::DenyArgs),
    /// Apply every reservation once: for clusters without the controller
    #[command(after_help = "Examples:
  kubectl apply -f reservations.yaml && kubectl reserve sync")]
    Sync(sync::Args),
    /// Order nodes by how little it would disrupt to empty them
    #[command(after_help = "Examples:
  kubectl reserve rank -l nvidia.com/gpu.present=true --protect class-ds1")]
    Rank(rank::Args),
    /// Show the pods that are still on nodes, whose they are, and what evicting them would lose
    #[command(after_help = "Examples:
  kubectl reserve blockers move --usage
  kubectl reserve blockers --nodes wrk-94 -o wide

  # With no cluster at hand
  kubectl get nodes,namespaces,pods,pdb,pv -A -o json > saved.json
  kubectl reserve blockers --from saved.json --nodes wrk-94")]
    Blockers(blockers::Args),
    /// Print one notice for each person who has to move. It sends no mail
    #[command(after_help = "Examples:
  kubectl reserve notify move --events

  # For a script that sends them
  kubectl reserve notify move -o json")]
    Notify(notify::Args),
    /// Wait until a reservation's nodes are empty, or their GPUs clear
    #[command(after_help = "Examples:
  kubectl reserve wait move --any && kubectl reserve handover move
  kubectl reserve wait move --for clear --timeout 2h")]
    Wait(wait::Args),
    /// Evict what may be evicted from a reservation's nodes. It never deletes past a budget
    #[command(after_help = "Examples:
  kubectl reserve drain move --dry-run
  kubectl reserve drain move -n monitoring --delete-emptydir-data --yes
  # One owner has agreed
  kubectl reserve drain move --pod research/jupyter-nb-ada-0 --force --stop-notebooks
  # Have the controller free the nodes for each start
  kubectl reserve drain class --at start --notice 30m --force")]
    Drain(drain::Args),
    /// Check that no process uses the nodes' GPUs: clear, busy or unknown
    #[command(after_help = "Examples:
  # In the GPU operator's driver container
  kubectl reserve verify move

  # Where the driver is on the host
  kubectl reserve verify --nodes gpu-1 --probe -n kube-system

  # A saved `nvidia-smi -q -x`
  kubectl reserve verify --smi-xml capture.xml")]
    Verify(verify::Args),
    /// Record the evidence for each node that is closed, empty and clear right now
    #[command(after_help = "Examples:
  kubectl reserve handover move
  kubectl reserve handover move -o name | xargs -r kubectl delete")]
    Handover(handover::Args),
    /// Say where a pod runs or can run, when a stored drain would evict it, or why it waits
    #[command(after_help = "Examples:
  kubectl reserve explain dask-worker-x7k2p -n hub
  kubectl reserve explain -f deployment.yaml")]
    Explain(explain::Args),
    /// Check the installation, with dry-run pods through the API server. It changes nothing
    #[command(after_help = "Examples:
  kubectl reserve doctor")]
    Doctor(doctor::Args),
    /// Print the versions of the plugin and the webhook
    #[command(after_help = "Examples:
  kubectl reserve version --client")]
    Version(version::Args),
}

impl Verb {
    /// Whether it has a flag for the zone of its text, which comes before this machine's.
    pub fn chooses_its_zone(&self) -> bool {
        matches!(self, Self::Taint(_) | Self::Cordon(_) | Self::Calendar(_) | Self::Book(_))
    }

    pub async fn run(self, connection: &Connection) -> anyhow::Result<Exit> {
        match self {
            Self::Taint(args) => taint::run(*args, connection).await,
            Self::Cordon(args) => cordon::run(*args, connection).await,
            Self::Release(args) => release::run(args, connection).await,
            Self::Status(args) => status::run(args, connection).await,
            Self::Calendar(args) => calendar::run(args, connection).await,
            Self::Export(args) => export::run(args, connection).await,
            Self::Offer(args) => tenants::offer::run(*args, connection).await,
            Self::Book(args) => tenants::book::run(*args, connection).await,
            Self::Cancel(args) => tenants::cancel::run(args, connection).await,
            Self::Approve(args) => tenants::approve::approve(args, connection).await,
            Self::Deny(args) => tenants::approve::deny(args, connection).await,
            Self::Usage(args) => usage::run(args, connection).await,
            Self::Sync(args) => sync::run(args, connection).await,
            Self::Rank(args) => rank::run(args, connection).await,
            Self::Blockers(args) => blockers::run(args, connection).await,
            Self::Notify(args) => notify::run(args, connection).await,
            Self::Wait(args) => wait::run(args, connection).await,
            Self::Drain(args) => drain::run(args, connection).await,
            Self::Verify(args) => verify::run(args, connection).await,
            Self::Handover(args) => handover::run(args, connection).await,
            Self::Explain(args) => explain::run(args, connection).await,
            Self::Doctor(args) => doctor::run(args, connection).await,
            Self::Version(args) => version::run(args, connection).await,
        }
    }
}

/// Takes kubectl's `-v 6` and `-v6` as well as a bare `-v`.
pub fn normalise(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let is_level = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    let mut all: Vec<OsString> = Vec::new();
    for argument in arguments {
        let text = argument.to_str().unwrap_or_default();
        if let Some(flag) = all.last_mut()
            && (flag == "-v" || flag == "--v")
            && is_level(text)
        {
            flag.push(format!("={text}"));
        } else if let Some(level) = text.strip_prefix("-v")
            && is_level(level)
        {
            all.push(format!("-v={level}").into());
        } else {
            all.push(argument);
        }
    }
    all
}

/// Ends the program as clap does for a wrong use of `verb`.
pub fn exit_for_misuse(&Misuse { verb, why }: &Misuse) -> ! {
    let mut command = <Cli as clap::CommandFactory>::command();
    command.build();
    let mut verb = command.find_subcommand(verb).unwrap_or(&command).clone();
    verb.error(clap::error::ErrorKind::ArgumentConflict, why).exit()
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    #[test]
    fn the_help_lists_every_verb_and_each_has_examples() {
        Cli::command().debug_assert();
        for verb in Cli::command().get_subcommands() {
            assert!(HELP.contains(&format!("\n  {} ", verb.get_name())), "{verb}");
            assert!(
                verb.get_after_help()
                    .unwrap()
                    .to_string()
                    .contains(&format!("kubectl reserve {verb}")),
                "{verb}"
            );
        }
    }
}
