//! One module per command.

mod check;
mod completions;
mod explain;
mod import;
mod in_pod;
mod install;
mod learn;
mod network;
mod nodes;
mod ports;
mod render;
mod rollout;
mod takeover;
mod why;

use self::in_pod::Logged;
use crate::exit::Exit;

/// Knows who listens where in Kubernetes.
#[derive(clap::Parser)]
#[command(
    version,
    after_help = "Exit status: 0 fine; 1 findings or a refused resource; 2 could not run."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find port faults in manifests, Helm charts and kustomizations
    Check(check::Args),
    /// Show who listens where, and where each number came from
    Ports(ports::Args),
    /// Explain why a Service, a route or a workload cannot be reached, or a pod does not run
    Why(why::Args),
    /// Print what pods really listen on as entries for portwarden.toml
    Learn(learn::Args),
    /// Show each node's role, memory and pressure
    Nodes(nodes::Args),
    /// Show what HostNetworkTemplates would do to each node, or run the agent that does it
    #[command(subcommand)]
    Network(network::Command),
    /// Describe a rule, or list them all
    Explain(explain::Args),
    /// Print the plain objects that Workloads and other operators' resources stand for
    Render(render::Args),
    /// Turn a chart's values into a Workload
    Import(import::Args),
    /// Follow, pause or resume the rollout of a StatefulSet
    Rollout(rollout::Args),
    /// Show what a switch from another operator would adopt, restart and refuse
    Takeover(takeover::Args),
    /// Print the manifests that install Portwarden
    Install(install::Args),
    /// Run Workloads and roll StatefulSets, in a pod or on your kubeconfig
    Operator(Logged<portwarden_operator::Args>),
    /// Report this node's sockets, interfaces and pressure
    Agent(Box<Logged<in_pod::Agent>>),
    /// Keep a running program on its current config, as a sidecar
    Reloader(Box<Logged<portwarden_reloader::Args>>),
    /// Wait until the operator has told this pod its addresses, as an init container
    #[command(hide = true)]
    AwaitAddresses(Logged<in_pod::AddressFiles>),
    /// Print a shell completion script
    Completions(completions::Args),
}

impl Cli {
    pub fn run(self) -> anyhow::Result<Exit> {
        match self.command {
            Command::Check(args) => check::run(&args),
            Command::Ports(args) => ports::run(&args),
            Command::Why(args) => why::run(&args),
            Command::Learn(args) => learn::run(&args),
            Command::Nodes(args) => nodes::run(&args),
            Command::Network(command) => network::run(command),
            Command::Explain(args) => explain::run(&args),
            Command::Render(args) => render::run(&args),
            Command::Import(args) => import::run(&args),
            Command::Takeover(args) => takeover::run(&args),
            Command::Install(args) => install::run(&args),
            Command::Operator(args) => in_pod::operator(args),
            Command::Agent(args) => in_pod::agent(*args),
            Command::Reloader(args) => in_pod::reloader(*args),
            Command::AwaitAddresses(args) => in_pod::await_addresses(args),
            Command::Rollout(args) => rollout::run(&args),
            Command::Completions(args) => {
                completions::run(&args, &<Self as clap::CommandFactory>::command())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_and_option_has_help() {
        let mut commands = vec![super::Cli::command()];
        while let Some(command) = commands.pop() {
            assert!(command.get_about().is_some(), "{command} has no help");
            for arg in command.get_arguments().filter(|arg| !arg.is_hide_set()) {
                assert!(arg.get_help().is_some(), "{command}: {} has no help", arg.get_id());
            }
            commands.extend(command.get_subcommands().filter(|sub| !sub.is_hide_set()).cloned());
        }
    }
}
