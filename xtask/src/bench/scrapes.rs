//! The time from an edit of one scrape object to the VMAgent's new config, with few and with many scrapes.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::api::Api;
use super::goals::{Goals, median};
use super::process::{Process, eventually};
use super::{operator, populate};
use crate::cargo;
use crate::cluster::{self, Cluster};
use crate::shell::{Run, step};

const GROUP: &str = "operator.victoriametrics.com/v1beta1";
const ROUNDS: usize = 7;

#[derive(clap::Args)]
pub struct Args {
    /// The smaller number of scrape objects; the larger is ten times that
    #[arg(long, default_value = "500")]
    scrapes: NonZeroUsize,
}

pub fn run(args: &Args, goals: &mut Goals) -> Result<()> {
    cluster::prepare()?;
    let binary = cargo::static_binary()?;
    Cluster::with_frozen_control_plane(|cluster| {
        measure(cluster, &binary, args.scrapes.get(), goals)
    })
}

fn measure(cluster: &Cluster, binary: &Path, few: usize, goals: &mut Goals) -> Result<()> {
    let api = Api::new(cluster)?;
    cluster.apply_product_crds(binary)?;
    operator::install(cluster, binary, &["--with=victoriametrics"])?;
    let running = operator::start(cluster, binary)?;
    println!("With no resource, the operator has {}", running.memory()?);
    let spec = json!({"selectAllByDefault": true, "remoteWrite": [{"url": "http://store:8428/api/v1/write"}]});
    api.create(&[document("VMAgent", "all", &spec)], "")?;

    let time = |range: Range<usize>| -> Result<f64> {
        grow(cluster, &api, range.clone(), &running)?;
        let milliseconds = regeneration(&api, &running, range.start)?;
        println!("With {} scrapes: {milliseconds:.0} ms, and {}", range.end, running.memory()?);
        Ok(milliseconds)
    };
    let (small, large) = (time(0..few)?, time(few..10 * few)?);
    goals.at_most("ten times the scrapes / the fewer, time", large / small, 12.0);
    Ok(())
}

fn document(kind: &str, name: &str, spec: &serde_json::Value) -> String {
    format!(
        "apiVersion: {GROUP}\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: default\nspec: {spec}\n"
    )
}

fn grow(cluster: &Cluster, api: &Api, range: Range<usize>, running: &Process) -> Result<()> {
    step("Creating the scrape objects");
    populate::each(api, range.clone(), |index| {
        let name = format!("app-{index}");
        let spec =
            json!({"selector": {"matchLabels": {"app": name}}, "endpoints": [{"port": "metrics"}]});
        [document("VMServiceScrape", &name, &spec)]
    })?;
    // With no pod to load the config, that is as far as a scrape gets.
    let reasons = "--output=jsonpath={.items[*].status.conditions[*].reason}";
    eventually("every scrape to be in the config", || {
        running.settle()?;
        let reasons = cluster.kubectl(["get", "vmservicescrapes", reasons]).read()?;
        Ok(reasons.matches("Loading").count() >= range.end)
    })
}

/// The median time until a watch shows the new config, in milliseconds.
fn regeneration(api: &Api, running: &Process, scrape: usize) -> Result<f64> {
    let (_watch, configs) = api.watch("/api/v1/namespaces/default/secrets", "vmagent-all")?;
    let next = || configs.recv_timeout(Duration::from_mins(1)).context("no config was written");
    next()?;
    let path = format!("/apis/{GROUP}/namespaces/default/vmservicescrapes/app-{scrape}");
    let times = (0..ROUNDS).map(|round| {
        let change = json!({"spec": {"endpoints": [{"port": format!("metrics-{round}")}]}});
        let start = api.timed_patch(&path, &change)?;
        let time = next()?.duration_since(start);
        running.settle()?;
        Ok(time.as_secs_f64() * 1e3)
    });
    Ok(median(&times.collect::<Result<Vec<_>>>()?))
}
