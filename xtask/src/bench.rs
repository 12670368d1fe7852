//! Benchmarks. The speed and memory ones compare with a baseline in the same run.

mod api;
mod build;
mod check;
mod faults;
mod generate;
mod gitops;
mod goals;
mod measure;
mod network;
mod operator;
mod pods;
mod populate;
mod process;
mod products;
mod rollout;
mod scale;
mod scrapes;
mod sidecars;
mod webhook;

use anyhow::Result;
use clap::Parser;

use self::goals::Goals;
use crate::shell::step;

/// The benchmarks that need no input.
const STANDARD: [&str; 9] =
    ["check", "scale", "products", "sidecars", "pods", "network", "scrapes", "webhook", "rollout"];

#[derive(Parser)]
pub enum Bench {
    /// A release build from nothing, and its `check`, against those of an earlier revision
    Build(build::Args),
    /// `portwarden check` against trivy, a tenth of its input, and the bare YAML parser
    Check(check::Args),
    /// The share of faults that `portwarden check` catches when one port at a time is changed
    Faults(faults::Args),
    /// `portwarden check` of a Flux repository against flux-local, with an empty cache and with a full one
    Gitops(gitops::Args),
    /// The network agent at rest on a node with a template, against the plain agent beside it
    Network(network::Args),
    /// The agent with `pod-sockets` on a node with 250 real pods, against one on an empty node
    Pods(pods::Args),
    /// The idle operator's memory with each product's part, against that without
    Products(products::Args),
    /// A clean rollout against Kubernetes' own controller, on the test cluster
    Rollout(rollout::Args),
    /// The operator's memory, its writes at rest and the cost of one change, as a cluster grows
    Scale(scale::Args),
    /// The configs from 5,000 scrapes and 5,000 rules, against 500 of each
    Scrapes(scrapes::Args),
    /// The memory of the reloader and the agent, and a reload against a bare watch
    Sidecars(sidecars::Args),
    /// A write through the webhook against one that does nothing, on a fresh test cluster
    Webhook(webhook::Args),
}

/// Runs one benchmark, or all of speed and memory. It fails if a goal is missed.
pub fn run(chosen: Option<Bench>) -> Result<()> {
    let mut goals = Goals::default();
    if let Some(bench) = chosen {
        bench.run(&mut goals)?;
    } else {
        for name in STANDARD {
            step(&format!("Benchmark: {name}"));
            Bench::try_parse_from(["bench", name])?.run(&mut goals)?;
        }
    }
    goals.verdict()
}

impl Bench {
    fn run(self, goals: &mut Goals) -> Result<()> {
        match self {
            Self::Build(args) => build::run(&args, goals),
            Self::Check(args) => check::run(&args, goals),
            Self::Faults(args) => faults::run(&args),
            Self::Gitops(args) => gitops::run(&args, goals),
            Self::Network(args) => network::run(&args, goals),
            Self::Pods(args) => pods::run(&args, goals),
            Self::Products(args) => products::run(&args, goals),
            Self::Rollout(args) => rollout::run(&args, goals),
            Self::Scale(args) => scale::run(&args, goals),
            Self::Scrapes(args) => scrapes::run(&args, goals),
            Self::Sidecars(args) => sidecars::run(&args, goals),
            Self::Webhook(args) => webhook::run(&args, goals),
        }
    }
}
