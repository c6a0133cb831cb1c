//! Runs us and a peer in turn against one local cluster, and prints the ratios.
//!
//! `cargo bench --workspace --bench peers [webhook|plugin|controller|timetable|ledger|tenants]`. It needs Linux and `wrk`.

mod booking;
mod controller;
mod hooks;
mod ledger;
mod measure;
mod peers;
mod plugin;
mod population;
mod tenants;
mod timetable;
mod webhook;

fn main() {
    let asked: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let groups: [(&str, fn()); 6] = [
        ("webhook", webhook::run),
        ("plugin", plugin::run),
        ("controller", controller::run),
        ("timetable", timetable::run),
        ("ledger", ledger::run),
        ("tenants", tenants::run),
    ];
    for (_, run) in groups
        .into_iter()
        .filter(|(name, _)| asked.is_empty() || asked.iter().any(|word| word == name))
    {
        run();
    }
}
