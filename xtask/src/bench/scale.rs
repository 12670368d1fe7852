//! The operator on an empty cluster, on a tenth of a large one, and on the whole.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::api::Api;
use super::generate::{self, Shape};
use super::goals::{Goals, median};
use super::process::{Memory, Process, eventually};
use super::{operator, populate};
use crate::cargo;
use crate::cluster::{self, Cluster};
use crate::shell::{Run, step};

const ROUNDS: usize = 3;
/// How many `Workload`s wait for a port while unrelated objects change.
const REFUSED: usize = 100;
/// How many foreign workloads come with their Service and ConfigMap; those that are changed are among them.
const WITH_PARTNERS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The foreign workloads, in thousands. There are as many Secrets, half as many Nodes and a tenth as many `Workload`s
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(1..=20))]
    thousands: u8,
    /// How long to watch for writes at rest
    #[arg(long, default_value_t = 60)]
    rest_seconds: u64,
    /// Skip the growing cluster, and measure only large ConfigMaps, wake-ups and realistic workloads
    #[arg(long)]
    realistic_only: bool,
}

/// A kind of edit.
struct Change {
    name: &'static str,
    /// How many objects are edited before the operator may settle.
    burst: u8,
    /// From an object's number and a value that differs each time, to its path and the patch.
    patch: fn(usize, usize) -> (String, Value),
}

const CHANGES: [Change; 4] = [
    Change {
        name: "a DaemonSet's nodes",
        burst: 10,
        patch: |n, value| {
            let pod = json!({"nodeSelector": {"pool": format!("pool-{}", (n + value) % 50)}});
            (
                path("apis/apps/v1", "daemonsets/app", n * 10),
                json!({"spec": {"template": {"spec": pod}}}),
            )
        },
    },
    Change {
        name: "a port in a ConfigMap",
        burst: 100,
        patch: |n, value| {
            (
                path("api/v1", "configmaps/app", n),
                json!({"data": {"port": (30000 + value * 100 + n).to_string()}}),
            )
        },
    },
    Change {
        name: "a Workload's listener",
        burst: 10,
        patch: |n, value| {
            let listeners =
                json!([{"name": "http", "address": format!(":{}", 8000 + value), "service": {}}]);
            (
                path("apis/portwarden.dev/v1alpha1", "workloads/own", n),
                json!({"spec": {"listeners": listeners}}),
            )
        },
    },
    // One at a time, or a burst would share its work.
    Change {
        name: "a Node's label",
        burst: 1,
        patch: |n, value| {
            let labels = json!({"pool": format!("pool-{value}")});
            (format!("/api/v1/nodes/node-{n}"), json!({"metadata": {"labels": labels}}))
        },
    },
];

fn path(group: &str, stem: &str, index: usize) -> String {
    format!("/{group}/namespaces/{}/{stem}-{index}", generate::namespace(index))
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let binary = cargo::static_binary()?;
    if !args.realistic_only {
        Cluster::with_frozen_control_plane(|cluster| measure(cluster, &binary, args, goals))?;
    }
    Cluster::with_frozen_control_plane(|cluster| {
        operator::install(cluster, &binary, &[])?;
        large_config_maps(cluster, &binary, goals)?;
        realistic(cluster, &binary, usize::from(args.thousands) * 1000, goals)
    })
}

/// They reach a running operator through its watch, and a starting one through its list.
fn large_config_maps(cluster: &Cluster, binary: &Path, goals: &mut Goals) -> Result<()> {
    let running = operator::start(cluster, binary)?;
    let before = running.memory()?.resident;
    step("Creating 100 ConfigMaps of 900 KiB");
    for index in 0..100 {
        cluster.kubectl(["create", "--filename=-"]).input(&generate::dashboard(index))?.read()?;
    }
    running.settle()?;
    goals.at_most("MiB that they add at its peak", running.memory()?.peak - before, 20.0);
    drop(running);
    let restarted = operator::start(cluster, binary)?;
    goals.at_most("the same after a restart", restarted.memory()?.peak - before, 20.0);
    cluster.kubectl(["delete", "--raw=/api/v1/namespaces/default/configmaps"]).read().map(drop)
}

fn realistic(cluster: &Cluster, binary: &Path, count: usize, goals: &mut Goals) -> Result<()> {
    let (api, running) = (Api::new(cluster)?, operator::start(cluster, binary)?);
    step("Creating realistic workloads, each with a pod, a Service and a ConfigMap");
    populate::nodes(&api, count / 20)?;
    populate::per_namespace(&api, 0..count, populate::namespace)?;
    populate::per_namespace(&api, 0..count, populate::default_account)?;
    populate::each(&api, 0..count, generate::release)?;
    running.settle()?;
    let grown = show("They have grown around it", cluster, &running)?;
    goals.at_most("MiB resident at its peak", grown.peak, 150.0);
    drop(running);
    let running = operator::start(cluster, binary)?;
    let restarted = show("It has started again among them", cluster, &running)?;
    goals.at_most("MiB resident at its peak", restarted.peak, 150.0);
    wake_ups(&api, &running, goals)
}

/// Reconciles must grow with the resources that a change affects, and not with those that are refused.
fn wake_ups(api: &Api, running: &Process, goals: &mut Goals) -> Result<()> {
    step("Creating Workloads that all want one host port");
    let namespace = generate::namespace(0);
    populate::each(api, 0..REFUSED + 1, |index| {
        let parts = generate::workload(0, &namespace).into_iter();
        parts.map(move |part| part.replace("own-0", &format!("own-{index}")))
    })?;
    running.settle()?;
    let cost = |change: &dyn Fn() -> Result<()>| -> Result<(f64, f64)> {
        let (reconciles, cpu_time) = (operator::reconciles(api)?, running.cpu_time()?);
        change()?;
        running.settle()?;
        let spent = running.cpu_time()?.saturating_sub(cpu_time);
        Ok((operator::reconciles(api)? - reconciles, spent.as_secs_f64()))
    };
    let service = |index| {
        let metadata = format!("metadata:\n  name: other-{index}\n  namespace: {namespace}");
        [format!("apiVersion: v1\nkind: Service\n{metadata}\nspec: {{ports: [{{port: 80}}]}}\n")]
    };
    let (reconciles, _) = cost(&|| populate::each(api, 0..20, service))?;
    goals.at_most("reconciles for 20 unrelated Services", reconciles, 0.0);

    let label = json!({"metadata": {"labels": {"portwarden.dev/repair": "true"}}});
    let other = format!("/api/v1/namespaces/{}", generate::namespace(50));
    let (reconciles, seconds) = cost(&|| api.patch([(other.clone(), label.clone())].into_iter()))?;
    goals.at_most("reconciles for another namespace's repair label", reconciles, 0.0);
    goals.at_most("CPU seconds for that label", seconds, 0.5);

    let holder = format!("/apis/portwarden.dev/v1alpha1/namespaces/{namespace}/workloads/own-0");
    let moved = json!({"spec": {"template": {"spec": {"nodeSelector": {"pool": "pool-1"}}}}});
    let (reconciles, _) = cost(&|| api.patch([(holder.clone(), moved.clone())].into_iter()))?;
    goals.at_least("reconciles when the port's holder moves", reconciles, 2.0);
    Ok(())
}

fn measure(cluster: &Cluster, binary: &Path, args: &Args, goals: &mut Goals) -> Result<()> {
    let (api, whole) = (Api::new(cluster)?, usize::from(args.thousands) * 1000);
    let rest = Duration::from_secs(args.rest_seconds);
    operator::install(cluster, binary, &[])?;
    let running = operator::start(cluster, binary)?;
    sleep(rest / 4);
    goals.at_most("MiB resident", show("An empty cluster", cluster, &running)?.resident, 20.0);

    step("Creating the Nodes and a tenth of the rest");
    populate::nodes(&api, whole / 2)?;
    grow(cluster, &api, 0..whole / 10, &running)?;
    let small = costs(&api, &running, 1)?;

    step("Creating the rest");
    grow(cluster, &api, whole / 10..whole, &running)?;
    let large = costs(&api, &running, 1 + ROUNDS)?;
    println!(
        "The operator's CPU time for one change, with {} and with {whole} workloads",
        whole / 10
    );
    for ((change, small), large) in CHANGES.iter().zip(small).zip(large) {
        goals.at_most(
            &format!("{}: {small:.2} and {large:.2} ms", change.name),
            large / small,
            2.0,
        );
    }
    let grown = show("The cluster has grown around it", cluster, &running)?;
    goals.at_most("MiB resident at its peak", grown.peak, 100.0);

    drop(running);
    let before = operator::writes(cluster)?.len();
    let running = operator::start(cluster, binary)?;
    let started = operator::writes(cluster)?.len();
    sleep(rest);
    let restarted = show("It has started again in the large cluster", cluster, &running)?;
    goals.at_most("MiB resident at its peak", restarted.peak, 100.0);
    let mut at_start = operator::writes(cluster)?;
    let at_rest = at_start.split_off(started);
    let (at_start, mut at_rest) = (tally(at_start.split_off(before)), tally(at_rest));
    println!("Writes and dry runs at its start: {at_start:?}; in {rest:?} of rest: {at_rest:?}");
    ensure!(at_rest.remove("leases").is_some(), "the audit log does not show the operator's Lease");
    goals.at_most("writes at rest but its Lease's", at_rest.values().sum::<u32>().into(), 0.0);
    Ok(())
}

fn tally(resources: Vec<String>) -> BTreeMap<String, u32> {
    let mut counts = BTreeMap::new();
    for resource in resources {
        *counts.entry(resource).or_default() += 1;
    }
    counts
}

/// Adds these foreign workloads, as many Secrets, and a tenth as many `Workload`s.
fn grow(cluster: &Cluster, api: &Api, range: Range<usize>, running: &Process) -> Result<()> {
    let shape = Shape { workloads: range.end, per_file: 1, nodes: 0, on_one_port: 0 };
    populate::per_namespace(api, range.clone(), populate::namespace)?;
    populate::each(api, range.clone(), |index| {
        generate::parts(index, &shape).into_iter().take(if index < WITH_PARTNERS { 3 } else { 1 })
    })?;
    populate::each(api, range.clone(), |index| [generate::secret(index)])?;
    let own = range.start / 10..range.end / 10;
    populate::each(api, own.clone(), |index| {
        generate::workload(index, &generate::namespace(index))
    })?;
    let verdicts =
        r#"--output=jsonpath={.items[*].status.conditions[?(@.type=="Accepted")].status}"#;
    eventually("every Workload to be accepted", || {
        running.settle()?;
        let verdicts =
            cluster.kubectl(["get", "workloads", "--all-namespaces", verdicts]).read()?;
        Ok(verdicts.matches("True").count() == own.end)
    })
}

/// The median CPU time of each change, in milliseconds.
fn costs(api: &Api, running: &Process, first_value: usize) -> Result<Vec<f64>> {
    let cost = |change: &Change, value| -> Result<f64> {
        let before = running.cpu_time()?;
        api.patch((0..change.burst.into()).map(|n| (change.patch)(n, value)))?;
        running.settle()?;
        let spent = running.cpu_time()?.saturating_sub(before);
        Ok(spent.as_secs_f64() * 1e3 / f64::from(change.burst))
    };
    let typical = |change| {
        let rounds = (first_value..first_value + ROUNDS).map(|value| cost(change, value));
        Ok(median(&rounds.collect::<Result<Vec<_>>>()?))
    };
    CHANGES.iter().map(typical).collect()
}

/// Prints the operator's memory beside that of the scheduler, which watches the same cluster.
fn show(when: &str, cluster: &Cluster, running: &Process) -> Result<Memory> {
    let status = "cat /proc/$(pidof kube-scheduler)/status";
    let baseline = Memory::from_status(&cluster.on_node("hub", ["sh", "-c", status]).read()?)?;
    let memory = running.memory()?;
    println!("{when}\n  the operator   {memory}\n  kube-scheduler {baseline}");
    println!("  operator / scheduler, resident: {:.2}", memory.resident / baseline.resident);
    Ok(memory)
}
