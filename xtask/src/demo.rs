//! `cargo xtask demo`: two host-network scrapers side by side, on a cluster that stays up.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::cluster::{self, Cluster};
use crate::image::{self, Image};
use crate::shell::{Run, step};

/// node-exporter on three nodes, and etcd.
const TARGETS: usize = 4;

pub fn run() -> Result<()> {
    cluster::prepare()?;
    let image = image::build_default()?;
    let cluster = Cluster::acquire()?;
    show(&cluster, &image).inspect_err(|_| cluster.report())?;
    println!(
        "\nThe cluster stays up until `cluster/cluster down`. examples/two-agents/README.md has things to try."
    );
    print!("{}", cluster.exports()?);
    Ok(())
}

fn show(cluster: &Cluster, image: &Image) -> Result<()> {
    cluster.start_fresh()?;
    cluster.install_image(image)?;

    step("Applying examples/two-agents");
    cluster.kubectl(["label", "namespace/default", "portwarden.dev/enforce=true"]).run()?;
    cluster.kubectl(["apply", "--filename=examples/two-agents"]).run()?;
    cluster
        .kubectl(["wait", "workloads", "--all", "--for=condition=Ready", "--timeout=3m"])
        .run()?;
    let targets = scraped_targets(cluster)?;

    println!("\n$ kubectl get workloads");
    cluster.kubectl(["get", "workloads"]).run()?;
    println!("\n$ kubectl get pods");
    let columns = "NAME:.metadata.name,NODE:.spec.nodeName,HOST PORTS:.spec..hostPort";
    cluster.kubectl(["get", "pods", &format!("--output=custom-columns={columns}")]).run()?;
    println!("\nThe store's answer to the query `up`:\n{}", targets.join("\n"));
    Ok(())
}

/// Waits until the store has seen every target up.
fn scraped_targets(cluster: &Cluster) -> Result<Vec<String>> {
    let store =
        cluster.kubectl(["get", "service/store", "--output=jsonpath={.spec.clusterIP}"]).read()?;
    // With `nocache`, the store also answers from the last 30 seconds.
    let url = format!("http://{store}:8428/api/v1/query?nocache=1&query=up{{job!=%22self%22}}==1");
    let deadline = Instant::now() + Duration::from_mins(2);
    loop {
        let answer = cluster
            .on_node("node1", ["curl", "-sg", "--noproxy", "*", "--max-time", "5", &url])
            .read();
        let json: Value = answer
            .as_ref()
            .ok()
            .and_then(|body| serde_json::from_str(body).ok())
            .unwrap_or_default();
        let mut targets: Vec<_> =
            json["data"]["result"].as_array().into_iter().flatten().map(describe).collect();
        if targets.len() >= TARGETS {
            targets.sort();
            return Ok(targets);
        }
        ensure!(
            Instant::now() < deadline,
            "the store has not seen all {TARGETS} targets up: {answer:?}"
        );
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn describe(series: &Value) -> String {
    let labels = &series["metric"];
    format!(
        "up{{job={}, node={}}} {}",
        labels["job"],
        labels["node"],
        series["value"][1].as_str().unwrap_or_default()
    )
}
