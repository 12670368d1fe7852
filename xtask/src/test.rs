//! `cargo xtask test` and `cargo xtask e2e`.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::cargo::{self, cargo};
use crate::cluster::{self, Cluster};
use crate::faults;
use crate::image::{self, Image};
use crate::shell::{Run, command, step};

/// Every test, against the image that users get.
pub fn everything() -> Result<()> {
    cluster::prepare()?;
    step("Running the tests that need no cluster");
    cargo(["test", "--workspace", "--locked", "--no-fail-fast"]).run()?;
    let image = image::build_default()?;

    let cluster = Cluster::acquire()?;
    let outcome = on_a_fresh_cluster(&cluster, &image).inspect_err(|_| cluster.report());
    outcome.and(cluster.stop())
}

fn on_a_fresh_cluster(cluster: &Cluster, image: &Image) -> Result<()> {
    // skopeo reads archives with the library that podman uses, and verifies every digest as it copies.
    let copy = tempfile::tempdir()?;
    for transport in ["oci-archive", "docker-archive"] {
        let (from, to) = (
            format!("{transport}:{}", image.archive.display()),
            format!("dir:{}", copy.path().display()),
        );
        command("skopeo").args(["copy", "--insecure-policy", "--quiet", &from, &to]).run()?;
    }
    cluster.start_fresh()?;
    cluster.install_image(image)?;
    step("Running the tests that need the cluster");
    ignored_tests(cluster, &["--workspace", "--tests"], &image.binary)
        .arg(format!("--skip={}", faults::TESTS))
        // `cargo xtask e2e long` runs those.
        .arg("--skip=::long::")
        .run()?;
    // They come last, as they remove the installed operator.
    faults::quick(cluster, &image.binary)
}

/// The end-to-end tests alone, with a debug build and any cluster that is already running.
pub fn quickly(filters: &[String], with_operator: bool) -> Result<()> {
    cluster::prepare()?;
    let binary = cargo::debug_binary(&cargo::CLUSTER_TESTS)?;

    let cluster = Cluster::acquire()?;
    cluster.reuse()?;
    let checksum = cluster.load_as_image(&binary)?;
    if with_operator {
        cluster
            .install_portwarden(&binary, &checksum)
            .inspect_err(|_| cluster.report_operator())?;
    }
    ignored_tests(&cluster, &cargo::CLUSTER_TESTS, &binary).args(filters).run()
}

fn ignored_tests(cluster: &Cluster, targets: &[&str], binary: &Path) -> Command {
    let mut test = cluster.command(["cargo", "test", "--no-fail-fast"]);
    // Every test gets a thread at once; the harness decides whose turn it is.
    test.args(targets).args(["--", "--ignored", "--test-threads=256"]);
    for (module, variable) in
        [("unpackaged", "VM_CLUSTER_BINARIES"), ("with_tansu", "TANSU_BINARY")]
    {
        if std::env::var_os(variable).is_none() {
            step(&format!("Leaving out the tests in `{module}`, as {variable} is not set"));
            test.arg(format!("--skip=::{module}::"));
        }
    }
    test.arg("--skip=in_a_vm::");
    test.env("PORTWARDEN_BINARY", binary);
    test
}
