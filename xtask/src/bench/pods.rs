//! The agent with `pod-sockets` on a node full of real pods: its memory, its processor time and its writes at rest.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::goals::Goals;
use super::operator;
use super::process::{agent_on, container_memory, cpu_time_of, eventually, memory_of};
use crate::cluster::{self, Cluster};
use crate::image;
use crate::shell::{Run, command, step};

const AGENTS: &str = "system:serviceaccount:portwarden-agent:portwarden-agent";
const FULL_NODE: &str = "node2";
/// Its taint keeps every pod but the agent away.
const EMPTY_NODE: &str = "node1";

#[derive(clap::Args)]
pub struct Args {
    /// How many pods run on the node
    #[arg(long, default_value_t = 250)]
    pods: u8,

    /// How long to measure, once they have all settled
    #[arg(long, default_value_t = 330)]
    seconds: u16,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let (image, cluster) = (image::build_default()?, Cluster::acquire()?);
    cluster.start_fresh()?;
    let outcome = fill(&cluster, &image, args.pods).and_then(|()| measure(&cluster, args, goals));
    outcome.and(cluster.stop())
}

fn fill(cluster: &Cluster, image: &image::Image, pods: u8) -> Result<()> {
    cluster.install_image(image)?;
    cluster.apply(&command(&image.binary).args(["install", "--with=agent,pod-sockets"]).read()?)?;
    step(&format!("Starting {pods} pods"));
    let labels = json!({"app": "web"});
    let container = json!({"name": "web", "image": "local/busybox:1", "command": ["httpd", "-f", "-p", "8080"]});
    let template = json!({"metadata": {"labels": labels}, "spec": {"nodeName": FULL_NODE, "containers": [container]}});
    let spec = json!({"replicas": pods, "selector": {"matchLabels": labels}, "template": template});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
    cluster.apply(&deployment.to_string())?;
    let get = |object: &str| -> Result<Value> {
        let json =
            cluster.kubectl(["get", "--ignore-not-found", "--output=json", object]).read()?;
        Ok(serde_json::from_str(&json).unwrap_or_default())
    };
    let name = format!("nodesockets/{FULL_NODE}");
    let is_server = |group: &&Value| group["sockets"][0]["port"] == 8080;
    eventually("the agent to see every pod settled", || {
        sleep(Duration::from_secs(5));
        let sockets = get(&name)?;
        let groups = || sockets["spec"]["groups"].as_array().into_iter().flatten();
        Ok(groups().filter(is_server).count() == usize::from(pods)
            && groups().all(|group| group["settled"] == true))
    })
}

fn measure(cluster: &Cluster, args: &Args, goals: &mut Goals) -> Result<()> {
    let (full, empty) =
        (agent_on(FULL_NODE, "--pod-sockets")?, agent_on(EMPTY_NODE, "--pod-sockets")?);
    let writes = |resource: &str| -> Result<f64> {
        let all = operator::writes_by(cluster, AGENTS)?;
        Ok(all.iter().map(|own| f64::from(own == resource)).sum())
    };
    let (times, before) = (
        [cpu_time_of(full)?, cpu_time_of(empty)?],
        [writes("nodesockets")?, writes("nodereports")?],
    );
    step(&format!("Measuring for {} seconds", args.seconds));
    sleep(Duration::from_secs(args.seconds.into()));
    let percent = |pid, before| -> Result<f64> {
        Ok(cpu_time_of(pid)?.saturating_sub(before).as_secs_f64() * 100.0 / f64::from(args.seconds))
    };
    let (busy, idle) = (percent(full, times[0])?, percent(empty, times[1])?);
    let memory = memory_of(full)?;
    println!("  {:3} pods  {memory}, {busy:.3}% of a core", args.pods);
    println!("   no pods  {}, {idle:.3}% of a core", memory_of(empty)?);
    println!("  heartbeats of all three agents: {}", writes("nodereports")? - before[1]);
    println!("  MiB of the container with no pods: {:.2}", container_memory(empty)?);
    goals.at_most("MiB of the agent's container", container_memory(full)?, 10.0);
    goals.at_most("its percent of a core", busy, 1.0);
    goals.at_most("writes of sockets", writes("nodesockets")? - before[0], 0.0);
    Ok(())
}
