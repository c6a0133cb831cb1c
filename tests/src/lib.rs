//! A real Kubernetes control plane on loopback, and what tests, the demo and benchmarks need around it.
//!
//! ```text
//!   kubectl reserve ── Proxy (faults) ──┐          ┌── scheduler, controller-manager
//!   Api ────────────────────────────────┴─ API server ── Webhook
//!                                          │       └── stand-in Kubelet, or a real one in `real_node`
//!                                         etcd
//! ```
//!
//! Everything blocks, speaks [`serde_json::Value`], and fails by panicking with what went wrong.

mod api;
pub mod binaries;
pub mod clients;
mod cluster;
mod discovery;
pub mod http;
mod kubeconfig;
mod kubectl;
mod kubelet;
pub mod kueue;
pub mod objects;
mod outcome;
pub mod pki;
mod port;
mod process;
pub mod product;
mod proxy;
pub mod real_node;
pub mod skip;
mod terminal;
pub mod tutorial;
mod wait;
mod webhook;

pub use api::{Api, Response};
pub use cluster::{Cluster, Lease};
pub use kubectl::Kubectl;
pub use kubelet::Kubelet;
pub use outcome::Outcome;
pub use process::{Process, Sandbox, signal};
pub use proxy::{Action, Proxy, Seen};
pub use serde_json::{Value, json};
pub use terminal::Terminal;
pub use wait::{eventually, within};
pub use webhook::{Webhook, WebhookOptions};
