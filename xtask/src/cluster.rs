//! Drives `cluster/cluster`, and installs Portwarden there.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::image;
use crate::shell::{ROOT, Run, command, step};

/// The parts that run other operators' kinds.
pub const PRODUCTS: [&str; 2] = ["redpanda", "victoriametrics"];
const OPERATOR: [&str; 2] = ["--namespace=portwarden-system", "deployment/portwarden"];

fn cluster<'a>(args: impl IntoIterator<Item = &'a str>) -> Command {
    let mut command = command(Path::new(ROOT).join("cluster/cluster"));
    command.args(args);
    command
}

/// Installs what the cluster needs, or says why it cannot. It comes before any build, so as to fail early.
pub fn prepare() -> Result<()> {
    ensure!(
        cfg!(target_os = "linux") && command("id").arg("-u").read()?.trim() == "0",
        "the test cluster needs root on Linux, to create namespaces and mounts; `cargo test` runs the tests that do not"
    );
    cluster(["install"]).run()
}

fn state_directory() -> Result<String> {
    Ok(cluster(["run", "printenv", "TEST_CLUSTER_STATE"]).read()?.trim().to_owned())
}

/// What the names of its namespaces and cgroups start with.
pub fn prefix() -> Result<String> {
    Ok(cluster(["run", "printenv", "TEST_CLUSTER_PREFIX"]).read()?.trim().to_owned())
}

/// Exclusive use of a test cluster. Each run installs its own build, so two must not overlap.
pub struct Cluster {
    _lock: File,
}

#[expect(clippy::unused_self, reason = "`self` proves that the lock is held")]
impl Cluster {
    pub fn acquire() -> Result<Self> {
        let path = state_directory()? + ".lock";
        let lock = File::create(&path).with_context(|| format!("cannot create {path}"))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            step("Waiting for another run to finish with the test cluster");
        }
        lock.lock().with_context(|| format!("cannot lock {path}"))?;
        Ok(Self { _lock: lock })
    }

    pub fn start_fresh(&self) -> Result<()> {
        step("Starting the test cluster");
        cluster(["up"]).read().map(drop)
    }

    /// Runs `work` on a fresh control plane that has no nodes and makes no pods.
    pub fn with_frozen_control_plane(work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let this = Self::acquire()?;
        step("Starting a control plane");
        cluster(["up", "0"]).read()?;
        this.pause_controllers()?;
        work(&this).and(this.stop())
    }

    /// Where its kubeconfig and its logs are.
    pub fn state(&self) -> Result<PathBuf> {
        state_directory().map(PathBuf::from)
    }

    pub fn apply(&self, manifests: &str) -> Result<()> {
        let apply = ["apply", "--server-side", "--force-conflicts", "--filename=-"];
        self.kubectl(apply).input(manifests)?.read().map(drop)
    }

    /// Installs Portwarden's versions of other projects' CRDs.
    pub fn apply_product_crds(&self, binary: &Path) -> Result<()> {
        let definitions =
            |name| command(binary).args(["install", &format!("--{name}-crds")]).read();
        PRODUCTS.into_iter().try_for_each(|name| self.apply(&definitions(name)?))
    }

    /// Starts the cluster if needed; otherwise deletes what an interrupted run left behind.
    pub fn reuse(&self) -> Result<()> {
        if cluster(["running"]).run().is_err() {
            return self.start_fresh();
        }
        cluster(["resume"]).run()?;
        self.kubectl(["delete", "namespaces", "--selector=test-cluster/e2e", "--wait=false"])
            .read()
            .map(drop)
    }

    pub fn stop(&self) -> Result<()> {
        step("Stopping the test cluster");
        cluster(["down"]).run()
    }

    /// A command that runs on this machine, pointed at the cluster.
    pub fn command<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> Command {
        cluster(["run"].into_iter().chain(words))
    }

    pub fn kubectl<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Command {
        self.command(["kubectl"].into_iter().chain(args))
    }

    /// A command that runs on a node.
    pub fn on_node<'a>(&self, node: &'a str, words: impl IntoIterator<Item = &'a str>) -> Command {
        cluster(["exec", node].into_iter().chain(words))
    }

    /// The shell line that points kubectl at the cluster.
    pub fn exports(&self) -> Result<String> {
        cluster(["env"]).read()
    }

    /// Loads the image on every node, and installs Portwarden from it.
    pub fn install_image(&self, image: &image::Image) -> Result<()> {
        self.install_portwarden(&image.binary, &cluster(["load"]).arg(&image.archive).read()?)
    }

    /// Loads a dynamically linked binary under the image's name, and returns the checksum of that image.
    pub fn load_as_image(&self, binary: &Path) -> Result<String> {
        let file = format!("{}:{}", binary.display(), image::ENTRYPOINT);
        cluster(["image", "--user", image::USER, image::DEFAULT_NAME, image::ENTRYPOINT, &file])
            .read()
    }

    /// Loads an image that runs `program`.
    pub fn load_program(&self, name: &str, program: &Path) -> Result<()> {
        let file = format!("{}:/usr/bin/program", program.display());
        cluster(["image", name, "/usr/bin/program", &file]).read().map(drop)
    }

    pub fn pause_controllers(&self) -> Result<()> {
        cluster(["pause"]).run()
    }

    /// Applies `portwarden install`, and restarts an operator that runs an image with another checksum.
    pub fn install_portwarden(&self, binary: &Path, checksum: &str) -> Result<()> {
        step("Installing Portwarden");
        let stamp = format!("test-cluster/image={}", checksum.trim());
        let template =
            "--output=jsonpath=test-cluster/image={.metadata.annotations.test-cluster/image}";
        let before = self.kubectl(["get", "--ignore-not-found", template]).args(OPERATOR).read()?;
        self.apply_product_crds(binary)?;
        self.apply(&command(binary).args(["install", "--with", &PRODUCTS.join(",")]).read()?)?;
        if before != stamp {
            if !before.is_empty() {
                self.kubectl(["rollout", "restart"]).args(OPERATOR).read()?;
            }
            self.kubectl(["annotate", "--overwrite"]).args(OPERATOR).arg(&stamp).read()?;
        }
        self.kubectl(["rollout", "status", "--timeout=2m"]).args(OPERATOR).read().map(drop)
    }

    /// Prints the state of the cluster and the operator's log. Failures to read either are ignored.
    pub fn report(&self) {
        step("The state of the test cluster");
        _ = cluster(["report"]).run();
        self.report_operator();
    }

    pub fn report_operator(&self) {
        step("The end of the operator's log");
        _ = self.kubectl(["logs", "--tail=40"]).args(OPERATOR).run();
    }
}
