//! The network agent at rest on a real node: its memory, its processor time and its writes.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::goals::Goals;
use super::operator;
use super::process::{agent_on, container_memory, eventually, memory_of, total_cpu_time_of};
use crate::cluster::{self, Cluster};
use crate::image;
use crate::shell::{Run, command, step};

const AGENTS: &str = "system:serviceaccount:portwarden-network:portwarden-network";
const OPERATOR: &str = "system:serviceaccount:portwarden-system:portwarden";
const NODE: &str = "node2";

#[derive(clap::Args)]
pub struct Args {
    /// How long to measure; an agent renews its watch every four minutes
    #[arg(long, default_value_t = 300)]
    seconds: u16,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let (image, cluster) = (image::build_default()?, Cluster::acquire()?);
    cluster.start_fresh()?;
    let outcome = configure(&cluster, &image).and_then(|()| measure(&cluster, args, goals));
    outcome.and(cluster.stop())
}

/// Gives the node an MTU, 20 addresses and 100 routes.
fn configure(cluster: &Cluster, image: &image::Image) -> Result<()> {
    cluster.install_image(image)?;
    for options in ["--node-network-crds", "--with=agent,node-network"] {
        cluster.apply(&command(&image.binary).args(["install", options]).read()?)?;
    }
    cluster.on_node(NODE, ["ip", "link", "add", "eth1", "type", "veth"]).run()?;
    let addresses: Vec<_> = (0..20).map(|index| format!("192.168.{index}.2/24")).collect();
    let route =
        |index| json!({"dst": format!("172.16.{index}.0/24"), "gw": "192.168.0.1", "dev": "eth1"});
    let spec = json!({
        "nodeSelector": {"kubernetes.io/hostname": NODE},
        "interfaceConfig": [{"name": "eth1", "mtu": 9000, "ipv4": {"address": addresses}}],
        "routes": {"ipv4": (0..100).map(route).collect::<Vec<_>>()},
    });
    let template = json!({"apiVersion": "plumber.k8s.pf9.io/v1", "kind": "HostNetworkTemplate", "metadata": {"name": "a"}, "spec": spec});
    cluster.apply(&template.to_string())?;
    cluster
        .kubectl(["wait", "--for=condition=Ready", "--timeout=5m", "hostnetworktemplate/a"])
        .read()?;
    eventually("the plain agent to run", || Ok(agent_on(NODE, "--sample-seconds=15").is_ok()))?;
    // The operator has yet to write the HostNetwork.
    sleep(Duration::from_secs(5));
    Ok(())
}

fn measure(cluster: &Cluster, args: &Args, goals: &mut Goals) -> Result<()> {
    let (agent, plain) = (agent_on(NODE, "network")?, agent_on(NODE, "--sample-seconds=15")?);
    let journal = cluster.state()?.join(NODE).join("var/lib/portwarden/network");
    let writes = || -> Result<[f64; 2]> {
        let about_networks = operator::writes_by(cluster, OPERATOR)?
            .into_iter()
            .filter(|own| own.contains("network"));
        Ok([
            operator::writes_by(cluster, AGENTS)?.iter().map(|_| 1.0).sum(),
            about_networks.map(|_| 1.0).sum(),
        ])
    };
    let (times, before, written) = (
        [total_cpu_time_of(agent)?, total_cpu_time_of(plain)?],
        writes()?,
        fs::metadata(&journal)?.modified()?,
    );
    step(&format!("Measuring for {} seconds", args.seconds));
    sleep(Duration::from_secs(args.seconds.into()));
    for (name, pid, before) in
        [("the network agent", agent, times[0]), ("the plain agent  ", plain, times[1])]
    {
        let percent = total_cpu_time_of(pid)?.saturating_sub(before).as_secs_f64() * 100.0
            / f64::from(args.seconds);
        println!(
            "  {name} {}, {:.1} in its container, {percent:.3}% of a core",
            memory_of(pid)?,
            container_memory(pid)?
        );
    }
    let after = writes()?;
    goals.at_most("MiB of the agent's container", container_memory(agent)?, 10.0);
    goals.at_most("writes of all agents", after[0] - before[0], 0.0);
    goals.at_most("writes of the operator about networks", after[1] - before[1], 0.0);
    // No step is taken without one.
    goals.at_most(
        "writes to the journal",
        f64::from(fs::metadata(&journal)?.modified()? != written),
        0.0,
    );
    Ok(())
}
