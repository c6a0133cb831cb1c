//! A term of 16 weeks on a virtual clock: 200 nodes, 60 bookings, and all that goes wrong meanwhile.
//!
//! The controller's steps and the hooks' decisions are the product's. The API server, the scheduler
//! and the chat receiver are stand-ins, and the rules are judged from the bookings as they were asked for.

mod booking;
mod chat;
mod ledger;
mod office;
mod people;
mod promise;
mod replica;
mod rules;
mod tenants;
mod term;
mod world;

use rules::{Breach, Tally};
use std::{env, thread};
use term::Term;

#[test]
fn every_rule_holds_over_a_term() {
    play_seeds(Term::run, &rules::TALLIED);
}

#[test]
fn every_rule_holds_over_a_term_of_tenants() {
    play_seeds(tenants::run, &tenants::TALLIED);
}

fn play_seeds(run: fn(u64) -> Result<Tally, Breach>, expected: &[&str]) {
    let number = |name, default| env::var(name).map_or(default, |it| it.parse::<u64>().unwrap());
    let first = number("RESERVE_TEST_FIRST_SEED", 0);
    let seeds = first..first + number("RESERVE_TEST_SEEDS", 3);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let terms: Vec<_> = thread::scope(|scope| {
        let share = |core| {
            let own = seeds.clone().skip(core).step_by(cores);
            scope.spawn(move || own.map(|seed| (seed, run(seed))).collect::<Vec<_>>())
        };
        let shares: Vec<_> = (0..cores).map(share).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    let (mut total, mut broken) = (Tally::new(), Vec::new());
    for (seed, outcome) in terms {
        match outcome {
            Ok(tally) => {
                tally.into_iter().for_each(|(what, n)| *total.entry(what).or_default() += n)
            }
            Err(breach) => broken.push(format!("seed {seed}: {breach:?}")),
        }
    }
    println!("{total:#?}");
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    for what in expected {
        assert!(total.contains_key(what), "the terms had no {what}");
    }
}
