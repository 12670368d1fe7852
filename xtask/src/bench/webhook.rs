//! A dry-run write through Portwarden's webhook, against the same through a webhook that does nothing.

mod client;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use self::client::Client;
use super::generate::{self, Shape};
use crate::cargo;
use crate::cluster::{self, Cluster};
use crate::image::{self, Image};
use crate::shell::{Run, step};

/// The namespace that only the idle webhook sees, and one that only Portwarden's does.
const NAMESPACES: [&str; 2] = ["baseline", "measured"];
const DRY_RUN: &str = "dryRun=All";
const WARM_UP: usize = 100;
const GOAL: f64 = 1.25;

#[derive(clap::Args)]
pub struct Args {
    /// The workloads in the cluster
    #[arg(long, default_value = "10000")]
    workloads: NonZeroUsize,
    /// How often each kind is written through each webhook
    #[arg(long, default_value = "3000")]
    writes: NonZeroUsize,
}

pub fn run(args: &Args) -> Result<()> {
    cluster::prepare()?;
    let image = image::build_default()?;
    let idle = cargo::baseline("portwarden-server", "idle_webhook")?;
    let cluster = Cluster::acquire()?;
    cluster.start_afresh()?;
    // The cluster cannot be used again: thawed, its controllers would make every pod.
    measure(&cluster, &image, &idle, args).and(cluster.stop())
}

fn measure(cluster: &Cluster, image: &Image, idle: &Path, args: &Args) -> Result<()> {
    cluster.install_image(image)?;
    install_baseline(cluster, idle)?;
    cluster.pause_controllers()?;

    let shape = Shape { workloads: args.workloads.get(), per_file: 1, nodes: 500, on_one_port: 0 };
    let client = Client::new(cluster)?;
    populate(cluster, &client, &shape)?;

    println!("{:12}{:6}{:>10}{:>12}{:>7}", "", "", "idle", "portwarden", "ratio");
    let mut worst = 0.0_f64;
    // The next two that the generator would make, so they clash with nothing.
    let next = shape.workloads.next_multiple_of(10);
    for (kind, index) in [("DaemonSet", next), ("Deployment", next + 3)] {
        let times = time(&client, index, &shape, args.writes.get())?;
        for (name, percent) in [("median", 50), ("p99", 99)] {
            let [idle, ours] = times.each_ref().map(|times| times[times.len() * percent / 100]);
            println!("{kind:12}{name:6}{idle:7.2} ms{ours:9.2} ms{:7.2}", ours / idle);
            worst = worst.max(ours / idle);
        }
    }
    ensure!(worst <= GOAL, "goal missed: a ratio is above {GOAL}");
    Ok(())
}

fn install_baseline(cluster: &Cluster, program: &Path) -> Result<()> {
    step("Installing a webhook that does nothing");
    cluster.load_program("local/idle-webhook:1", program)?;
    let apply = |text: &str| cluster.kubectl(["apply", "--filename=-"]).input(text)?.read();
    apply(include_str!("webhook/idle.yaml"))?;
    let idle = ["--namespace=kube-system", "deployment/idle"];
    cluster.kubectl(["rollout", "status", "--timeout=2m"]).args(idle).read()?;
    let certificate = STANDARD.encode(cluster.kubectl(["logs"]).args(idle).read()?);

    let by_name = |operator| json!({"key": "kubernetes.io/metadata.name", "operator": operator, "values": [NAMESPACES[0]]});
    let webhook = json!({
        "name": "idle.example.test",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "kube-system", "name": "idle"}, "caBundle": certificate},
        "namespaceSelector": {"matchExpressions": [by_name("In")]},
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["*"], "operations": ["CREATE"]}],
        "sideEffects": "None",
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "idle"},
        "webhooks": [webhook],
    });
    apply(&configuration.to_string())?;
    let patch = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": by_name("NotIn")}]);
    let ours = "validatingwebhookconfiguration/portwarden";
    cluster.kubectl(["patch", ours, "--type=json", "--patch", &patch.to_string()]).read().map(drop)
}

/// Leaves the Services out: the nodes' kube-proxies would take the processor for them.
fn populate(cluster: &Cluster, client: &Client, shape: &Shape) -> Result<()> {
    step("Creating the workloads");
    let nodes: String = generate::nodes(shape).collect();
    cluster.kubectl(["create", "--validate=false", "--filename=-"]).input(&nodes)?.read()?;
    cluster
        .kubectl(["taint", "nodes", "--selector=pool", "node.kubernetes.io/not-ready-"])
        .read()?;
    let teams = (0..shape.workloads).map(generate::namespace).collect::<BTreeSet<_>>();
    let names = teams.iter().map(String::as_str).chain(NAMESPACES);
    let namespaces: Vec<_> = names
        .map(|name| format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n"))
        .collect();
    client.create(&namespaces, "")?;
    let indices: Vec<_> = (0..shape.workloads).collect();
    for chunk in indices.chunks(500) {
        let parts = chunk.iter().flat_map(|&index| config_and_workload(index, shape, None));
        client.create(&parts.collect::<Vec<_>>(), "")?;
    }

    // The webhook fails open, so only a warning about the last DaemonSet shows that it answers and knows them all.
    let [_, twin] =
        config_and_workload((shape.workloads - 1) / 10 * 10, shape, Some(NAMESPACES[1]));
    let start = Instant::now();
    while !client
        .create(&[&twin; 20], DRY_RUN)?
        .iter()
        .all(|reply| reply.warning.contains("host-port-conflict"))
    {
        ensure!(start.elapsed() < Duration::from_mins(2), "the webhook does not see the clash");
    }
    Ok(())
}

fn config_and_workload(index: usize, shape: &Shape, namespace: Option<&str>) -> [String; 2] {
    let text = generate::application(index, shape);
    let text = namespace
        .map_or_else(|| text.clone(), |name| text.replace(&generate::namespace(index), name));
    let mut documents = text.split("---\n").filter(|document| !document.is_empty());
    let workload = documents.next();
    [documents.last(), workload].map(|document| document.unwrap_or_default().to_owned())
}

/// The sorted times of writing one workload through each webhook by turns.
fn time(client: &Client, index: usize, shape: &Shape, writes: usize) -> Result<[Vec<f64>; 2]> {
    let [[idle_config, idle], [our_config, ours]] =
        NAMESPACES.map(|namespace| config_and_workload(index, shape, Some(namespace)));
    client.create(&[idle_config, our_config], "")?;
    let mut times = [Vec::new(), Vec::new()];
    while times[0].len() < writes {
        let replies = client.create(&[&idle, &ours].repeat(WARM_UP + 1000), DRY_RUN)?;
        for (turn, reply) in replies.iter().enumerate().skip(2 * WARM_UP) {
            ensure!(reply.warning.is_empty(), "a clean write drew {}", reply.warning);
            times[turn % 2].push(reply.milliseconds);
        }
    }
    Ok(times.map(|mut times| {
        times.truncate(writes);
        times.sort_by(f64::total_cmp);
        times
    }))
}
