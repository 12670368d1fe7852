//! One module a command.

mod agent;
mod await_addresses;
mod check;
mod diff;
mod explain;
mod import;
mod install;
mod nodes;
mod operator;
mod ports;
mod reloader;
mod render;
mod rollout;
mod why;

use crate::exit::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find port faults in manifests, Helm charts and kustomizations
    Check(check::Args),
    /// Show who listens where, and where each number came from
    Ports(ports::Args),
    /// Say which port keeps a pod from running, who holds it, and what to do
    Why(why::Args),
    /// Show each node's role, memory and pressure, as its agent reports them
    Nodes(nodes::Args),
    /// Describe a rule, or list them all
    Explain(explain::Args),
    /// Print the plain objects that Workloads stand for
    Render(render::Args),
    /// Turn a chart's values into a Workload
    Import(import::Args),
    /// Print the manifests that install Portwarden
    Install(install::Args),
    /// Run Workloads and roll StatefulSets, in a pod or on your kubeconfig
    Operator(operator::Args),
    /// Report this node's sockets, interfaces and pressure
    Agent(Box<agent::Args>),
    /// Keep a running program on its current config, as a sidecar
    Reloader(Box<reloader::Args>),
    /// Wait until the operator has told this pod its addresses, as an init container
    #[command(hide = true)]
    AwaitAddresses(await_addresses::Args),
    /// Follow, pause or resume the rollout of a StatefulSet
    Rollout(rollout::Args),
}

impl Command {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Check(args) => check::run(&args),
            Self::Ports(args) => ports::run(&args),
            Self::Why(args) => why::run(&args),
            Self::Nodes(args) => nodes::run(&args),
            Self::Explain(args) => explain::run(&args),
            Self::Render(args) => render::run(&args),
            Self::Import(args) => import::run(&args),
            Self::Install(args) => install::run(&args),
            Self::Operator(args) => operator::run(args),
            Self::Agent(args) => agent::run(*args),
            Self::Reloader(args) => reloader::run(*args),
            Self::AwaitAddresses(args) => await_addresses::run(&args),
            Self::Rollout(args) => rollout::run(&args),
        }
    }
}
