//! A clean rollout by Portwarden, against the same by Kubernetes' own controller.

use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};

use super::goals::Goals;
use crate::cluster::{self, Cluster};
use crate::image;
use crate::shell::{Run, step};

const NAMESPACE: &str = "bench-rollout";
const BUILT_IN: &str = "built-in";
const PORTWARDEN: &str = "portwarden";

#[derive(clap::Args)]
pub struct Args {
    /// The pods of each StatefulSet
    #[arg(long, default_value = "10")]
    replicas: NonZeroU16,
    /// How often each is rolled
    #[arg(long, default_value = "6")]
    rounds: NonZeroU16,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let image = image::build_default()?;
    let cluster = Cluster::acquire()?;
    cluster.reuse()?;
    cluster.install_image(&image)?;

    let bench = Bench { cluster, replicas: args.replicas.get() };
    let remove = || bench.kubectl(&["delete", "namespace", NAMESPACE, "--ignore-not-found"]);
    remove()?;
    bench.kubectl(&["create", "namespace", NAMESPACE])?;
    bench.compare(args.rounds.get(), goals).and(remove())
}

struct Bench {
    cluster: Cluster,
    replicas: u16,
}

impl Bench {
    fn compare(&self, rounds: u16, goals: &mut Goals) -> Result<()> {
        step("Starting both StatefulSets");
        self.roll(BUILT_IN, 1)?;
        self.roll(PORTWARDEN, 1)?;
        println!("round  built-in  portwarden  ratio");
        let mut totals = [Duration::ZERO; 2];
        for round in 1..=rounds {
            let mut times = [Duration::ZERO; 2];
            // Neither always goes first.
            for side in if round % 2 == 0 { [1, 0] } else { [0, 1] } {
                times[side] = self.roll([BUILT_IN, PORTWARDEN][side], u32::from(round) + 1)?;
                totals[side] += times[side];
            }
            print_row(&round.to_string(), times);
        }
        print_row("mean", totals.map(|total| total / rounds.into()));
        goals.at_most("portwarden / built-in", totals[1].div_duration_f64(totals[0]), 1.1);
        Ok(())
    }

    /// The time from the change until every pod is new and Ready, by the StatefulSet's own status.
    fn roll(&self, name: &str, generation: u32) -> Result<Duration> {
        let manifest = stateful_set(name, self.replicas, generation).to_string();
        self.cluster
            .kubectl(["apply", "--namespace", NAMESPACE, "--filename=-"])
            .input(&manifest)?
            .read()?;
        let start = Instant::now();
        let replicas = self.replicas.into();
        for (field, value) in [
            ("observedGeneration", generation),
            ("updatedReplicas", replicas),
            ("readyReplicas", replicas),
        ] {
            let condition = format!("--for=jsonpath={{.status.{field}}}={value}");
            self.kubectl(&["wait", &format!("statefulset/{name}"), &condition, "--timeout=15m"])?;
        }
        Ok(start.elapsed())
    }

    fn kubectl(&self, args: &[&str]) -> Result<()> {
        self.cluster.kubectl(["--namespace", NAMESPACE]).args(args).read().map(drop)
    }
}

fn print_row(name: &str, [built_in, portwarden]: [Duration; 2]) {
    let ratio = portwarden.div_duration_f64(built_in);
    println!(
        "{name:5}  {:6.1} s  {:8.1} s  {ratio:5.2}",
        built_in.as_secs_f64(),
        portwarden.as_secs_f64()
    );
}

/// Its pods start and stop as fast as pods can, which leaves the controller the largest share of the time.
fn stateful_set(name: &str, replicas: u16, generation: u32) -> Value {
    let mut set = json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name, "generation": generation.to_string()}},
                "spec": {
                    "automountServiceAccountToken": false,
                    "containers": [{
                        "name": "main",
                        "image": "local/busybox:1",
                        "command": ["sh", "-c", "trap exit TERM; sleep 99999 & wait"],
                    }],
                },
            },
        },
    });
    if name == PORTWARDEN {
        set["metadata"]["labels"] = json!({"portwarden.dev/rollout": name});
        set["metadata"]["annotations"] = json!({"portwarden.dev/canary-seconds": "0"});
        set["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
    }
    set
}
