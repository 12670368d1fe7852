//! A dry-run write through Portwarden's webhook, against the same through a webhook that does nothing.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Result, ensure};
use portwarden_model::base64;
use serde_json::json;

use super::api::Api;
use super::generate::{self, Shape};
use super::goals::{Goals, percentile};
use super::populate;
use super::process::eventually;
use crate::cargo;
use crate::cluster::{self, Cluster};
use crate::image::{self, Image};
use crate::shell::{Run, step};

/// The namespace that only the idle webhook sees, and one that only Portwarden's does.
const NAMESPACES: [&str; 2] = ["baseline", "measured"];
const DRY_RUN: &str = "dryRun=All";
const WARM_UP: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// The workloads in the cluster
    #[arg(long, default_value = "10000")]
    workloads: NonZeroUsize,
    /// How often each kind is written through each webhook
    #[arg(long, default_value = "10000")]
    writes: NonZeroUsize,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let image = image::build_default()?;
    let idle = cargo::baseline("portwarden-server", "idle_webhook")?;
    let cluster = Cluster::acquire()?;
    cluster.start_fresh()?;
    // The cluster cannot be used again: once resumed, its controllers would create every pod.
    measure(&cluster, &image, &idle, args, goals).and(cluster.stop())
}

fn measure(
    cluster: &Cluster,
    image: &Image,
    idle: &Path,
    args: &Args,
    goals: &mut Goals,
) -> Result<()> {
    cluster.install_image(image)?;
    install_baseline(cluster, idle)?;
    cluster.pause_controllers()?;

    let shape = Shape { workloads: args.workloads.get(), per_file: 1, nodes: 500, on_one_port: 0 };
    let api = Api::new(cluster)?;
    fill(&api, &shape)?;

    println!("A write through the idle webhook, and through Portwarden's");
    // The next two that the generator would make, so they clash with nothing.
    let next = shape.workloads.next_multiple_of(10);
    for (kind, index) in [("DaemonSet", next), ("Deployment", next + 3)] {
        let times = time(&api, index, &shape, args.writes.get())?;
        for (name, percent) in [("median", 50), ("p99", 99)] {
            let [idle, ours] = times.each_ref().map(|times| percentile(times, percent));
            goals.at_most(
                &format!("{kind}, {name}: {idle:.2} and {ours:.2} ms"),
                ours / idle,
                1.25,
            );
        }
    }
    Ok(())
}

fn install_baseline(cluster: &Cluster, program: &Path) -> Result<()> {
    step("Installing a webhook that does nothing");
    cluster.load_program("local/idle-webhook:1", program)?;
    cluster.apply(include_str!("webhook/idle.yaml"))?;
    let idle = ["--namespace=kube-system", "deployment/idle"];
    cluster.kubectl(["rollout", "status", "--timeout=2m"]).args(idle).read()?;
    let certificate = base64::encode(cluster.kubectl(["logs"]).args(idle).read()?);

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
    cluster.apply(&configuration.to_string())?;
    let patch = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": by_name("NotIn")}]);
    let ours = "validatingwebhookconfiguration/portwarden";
    cluster.kubectl(["patch", ours, "--type=json", "--patch", &patch.to_string()]).read().map(drop)
}

/// Leaves the Services out: the nodes' kube-proxies would use up the CPU on them.
fn fill(api: &Api, shape: &Shape) -> Result<()> {
    step("Creating the workloads");
    populate::nodes(api, shape.nodes)?;
    populate::per_namespace(api, 0..shape.workloads, populate::namespace)?;
    api.create(&NAMESPACES.map(populate::namespace), "")?;
    populate::each(api, 0..shape.workloads, |index| config_and_workload(index, shape, None))?;

    eventually("the webhook to see the clash", || is_judging(api, shape))
}

/// The webhook fails open, so only a warning about the last DaemonSet shows that it answers and knows them all.
fn is_judging(api: &Api, shape: &Shape) -> Result<bool> {
    let [_, twin] =
        config_and_workload((shape.workloads - 1) / 10 * 10, shape, Some(NAMESPACES[1]));
    let replies = api.create(&[&twin; 20], DRY_RUN)?;
    Ok(replies.iter().all(|reply| reply.warning.contains("host-port-conflict")))
}

fn config_and_workload(index: usize, shape: &Shape, namespace: Option<&str>) -> [String; 2] {
    let (mut parts, own) = (generate::parts(index, shape), generate::namespace(index));
    [parts.pop(), parts.into_iter().next()]
        .map(|part| part.unwrap_or_default().replace(&own, namespace.unwrap_or(&own)))
}

/// The times of writing one workload through each webhook alternately.
///
/// The order within each pair is random: in bursts the API server stalls every fourth request or so, and a
/// fixed order can put all of those stalls on one side.
fn time(api: &Api, index: usize, shape: &Shape, writes: usize) -> Result<[Vec<f64>; 2]> {
    let [[idle_config, idle], [our_config, ours]] =
        NAMESPACES.map(|namespace| config_and_workload(index, shape, Some(namespace)));
    api.create(&[idle_config, our_config], "")?;
    let (mut times, mut random) = ([Vec::new(), Vec::new()], fastrand::Rng::with_seed(0));
    while times[0].len() < writes {
        let mut turns = [0, 1].repeat(WARM_UP + 1000);
        turns.chunks_mut(2).for_each(|pair| random.shuffle(pair));
        let documents: Vec<_> = turns.iter().map(|turn| [&idle, &ours][*turn]).collect();
        let replies = api.create(&documents, DRY_RUN)?;
        for (turn, reply) in turns.into_iter().zip(replies).skip(2 * WARM_UP) {
            ensure!(reply.warning.is_empty(), "a clean write drew {}", reply.warning);
            times[turn].push(reply.milliseconds);
        }
        ensure!(is_judging(api, shape)?, "the webhook has stopped judging");
    }
    Ok(times)
}
