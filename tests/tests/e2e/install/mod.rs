//! Installing the webhook, keeping it running, and removing it.

mod certificates;
mod chart;
mod installation;
mod lifecycle;
mod mounted;
mod shutdown;
mod traffic;
mod trust;
mod upgrade;
