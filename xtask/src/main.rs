//! The project's development tasks, run as `cargo xtask`.

mod bench;
mod cargo;
mod cluster;
mod demo;
mod dist;
mod docs;
mod faults;
mod fuzz;
mod image;
mod shell;
mod sockets;
mod test;
mod vm;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Builds, tests and demonstrates Portwarden. `TEST_CLUSTER` (0 to 9) chooses one of several test clusters.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, on a fresh test cluster with the release image
    Test,
    /// Run end-to-end tests with a debug build, and leave the test cluster running for the next time
    E2e {
        /// Run only the tests whose names contain one of these
        filters: Vec<String>,
        /// Load the image, but do not install the operator
        #[arg(long)]
        no_operator: bool,
    },
    /// Run the operator under faults, with a debug build, and leave the test cluster running
    Faults(faults::Options),
    /// Start a test cluster that runs examples/two-agents, and leave it running
    Demo,
    /// Run a benchmark, or without a name all the speed and memory benchmarks
    Bench {
        #[command(subcommand)]
        chosen: Option<bench::Bench>,
    },
    /// Rewrite the generated references, schemas and chart CRDs
    Docs,
    /// Build the release archive, and print its path
    Dist(dist::Args),
    /// Fuzz the parsers and `check --fix`
    Fuzz(fuzz::Fuzz),
    /// Start real programs as pod manifests say, and compare their sockets with `portwarden ports`
    Sockets(sockets::Args),
    /// Run the network agent's tests on Debian's kernel under QEMU, with VLANs, bonds, SR-IOV and DPDK
    Vm {
        /// Run only the tests whose names contain one of these
        filters: Vec<String>,
    },
    /// Build the container image as an OCI archive
    Image {
        /// The image's name and tag
        #[arg(long, default_value = image::DEFAULT_NAME)]
        name: image::Name,
        /// Where to write the archive [default: portwarden.tar beside the binary]
        #[arg(long, short)]
        output: Option<PathBuf>,
    },
}

fn run(task: Task) -> Result<()> {
    match task {
        Task::Test => test::everything(),
        Task::E2e { filters, no_operator } => test::quickly(&filters, !no_operator),
        Task::Faults(options) => faults::run(&options),
        Task::Demo => demo::run(),
        Task::Bench { chosen } => bench::run(chosen),
        Task::Docs => docs::rewrite(),
        Task::Dist(args) => dist::run(args),
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Sockets(args) => sockets::run(args),
        Task::Vm { filters } => vm::run(&filters),
        Task::Image { name, output } => {
            println!("{}", image::build(&name, output)?.archive.display());
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
