//! The command line.

use clap::{Parser, ValueEnum};
use jiff::tz::TimeZone;
use reserve_model::{
    Invalid,
    control::LedgerSettings,
    input,
    k8s::KubeSchedulers,
    reservation::{installation, zone_named},
};
use std::{net::SocketAddr, path::PathBuf, time::Duration};

/// Gives admitted pods their tolerations, keeps strangers off reserved nodes, and keeps the nodes as
/// their NodeReservations ask. Outside a pod it honours KUBECONFIG.
#[derive(Debug, Clone, Parser)]
#[command(name = "reserve-webhook", version)]
pub struct Options {
    /// Where to serve /mutate and /validate, over TLS
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8443")]
    pub listen: SocketAddr,
    /// Where to serve /healthz, /readyz and /metrics, in plain HTTP
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8080")]
    pub admin_listen: SocketAddr,
    /// A certificate in PEM, reloaded when it changes. Without one, the replicas keep their own in a Secret
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// The namespace of its Lease, Secret and Service. Always exempt
    #[arg(long, env = "POD_NAMESPACE", default_value = installation::NAMESPACE)]
    pub namespace: String,
    /// Namespaces whose pods are never judged. A trailing * matches any ending
    #[arg(long, value_name = "NS,..", value_delimiter = ',', default_values_t = installation::Exemptions::default().namespaces)]
    exempt_namespaces: Vec<String>,
    /// The users under which the DaemonSet controller runs
    #[arg(long, value_name = "USER,..", value_delimiter = ',', default_values_t = installation::Exemptions::default().daemon_set_controllers)]
    daemonset_controller_users: Vec<String>,
    /// Further scheduler names that are kube-scheduler, such as JupyterHub's user scheduler
    #[arg(long, value_name = "NAME,..", value_delimiter = ',')]
    kube_schedulers: Vec<String>,
    /// Carry out the drains that reservations store. Without it, no pod is ever evicted
    #[arg(long)]
    pub scheduled_drain: bool,
    /// Keep reservations' queues in Kueue, and put jobs that a drain requeues back in line
    #[arg(long)]
    pub kueue: bool,
    /// Answer tenants' Bookings, and make their reservations
    #[arg(long)]
    pub bookings: bool,
    /// The zone whose days the ledger and the board have
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = zone_named)]
    pub time_zone: TimeZone,
    /// For how long the ledger's records are kept
    #[arg(long, value_name = "DAYS", default_value_t = LedgerSettings::default().keep_days)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub ledger_keep_days: u16,
    /// Where to serve the board, a calendar that needs no login, in plain HTTP [default: nowhere]
    #[arg(long, value_name = "ADDR")]
    pub board_listen: Option<SocketAddr>,
    /// Show reasons, contacts and the names of nodes on the board too
    #[arg(long, requires = "board_listen")]
    pub board_details: bool,
    /// A file with the URL of a Slack or Mattermost hook, to which the controller posts its messages
    #[arg(long, value_name = "FILE")]
    pub notice_url_file: Option<PathBuf>,
    /// The CA of that hook's server, in PEM [default: the public ones]
    #[arg(long, value_name = "FILE", requires = "notice_url_file")]
    pub notice_ca_file: Option<PathBuf>,
    /// An HTTP proxy for that hook alone, such as http://proxy.example.org:3128
    #[arg(long, value_name = "URL", requires = "notice_url_file", value_parser = proxy)]
    pub notice_proxy: Option<ureq::Proxy>,
    /// How long to go on serving after SIGTERM, while the Service forgets this pod
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = delay)]
    pub shutdown_delay: Duration,
    /// Its name in the Lease [default: a random one]
    #[arg(long, env = "POD_NAME", value_name = "NAME")]
    pub identity: Option<String>,
    /// error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// How to write the log
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    pub log_format: LogFormat,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

fn proxy(url: &str) -> Result<ureq::Proxy, &'static str> {
    let is_http = url.starts_with("http://") || url.starts_with("https://");
    let proxy = ureq::Proxy::new(url).ok().filter(|_| is_http);
    proxy.ok_or("give a URL like http://proxy.example.org:3128")
}

fn delay(text: &str) -> Result<Duration, Invalid> {
    Ok(input::duration(text)?.unsigned_abs())
}

impl Options {
    pub fn exemptions(&self) -> installation::Exemptions {
        let namespaces = self.exempt_namespaces.iter().chain([&self.namespace]).cloned().collect();
        installation::Exemptions {
            namespaces,
            daemon_set_controllers: self.daemonset_controller_users.clone(),
            kube_schedulers: KubeSchedulers(self.kube_schedulers.clone()),
        }
    }
}
