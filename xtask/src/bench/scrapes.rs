//! The time from an edit of one scrape or rule to its parent's new config, with few and with many of each.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::api::Api;
use super::goals::{Goals, median};
use super::process::{Process, eventually};
use super::{operator, populate};
use crate::cargo;
use crate::cluster::{self, Cluster};
use crate::shell::{Run, step};

const GROUP: &str = "operator.victoriametrics.com/v1beta1";
const ROUNDS: usize = 7;
const MAX_MIB: f64 = 150.0;

/// A kind that a parent selects.
struct Selected {
    kind: &'static str,
    /// The Secret with its parent's config.
    config: &'static str,
    /// The spec of the object of this name, in this version.
    spec: fn(&str, usize) -> Value,
}

const KINDS: [Selected; 2] = [
    Selected {
        kind: "VMServiceScrape",
        config: "vmagent-all",
        spec: |name, version| json!({"selector": {"matchLabels": {"app": name}}, "endpoints": [{"port": format!("metrics-{version}")}]}),
    },
    Selected {
        kind: "VMRule",
        config: "vmalert-all-rules",
        spec: |name, version| {
            let alert = json!({
                "alert": "ManyErrors",
                "expr": format!("sum by (pod) (rate(http_requests_total{{job={name:?}, code=~\"5..\"}}[5m])) > {version}"),
                "for": "10m",
                "labels": {"severity": "warning"},
                "annotations": {"summary": "{{ $labels.pod }} fails {{ $value | humanize }} requests a second."},
            });
            json!({"groups": [{"name": name, "rules": [alert]}]})
        },
    },
];

#[derive(clap::Args)]
pub struct Args {
    /// The smaller number of scrapes, and of rules; the larger is ten times that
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
    let store = json!({"url": "http://store:8428"});
    let agent = json!({"selectAllByDefault": true, "remoteWrite": [store]});
    let alert = json!({"selectAllByDefault": true, "datasource": store, "notifier": store});
    api.create(&[document("VMAgent", "all", &agent), document("VMAlert", "all", &alert)], "")?;

    let time = |range: Range<usize>| -> Result<Vec<f64>> {
        step("Creating the scrapes and rules");
        KINDS.iter().try_for_each(|kind| kind.grow(cluster, &api, range.clone(), &running))?;
        let times = KINDS.iter().map(|kind| kind.regeneration(&api, &running, range.start));
        let times = times.collect::<Result<Vec<_>>>()?;
        println!("With {} of each: {times:.0?} ms, and {}", range.end, running.memory()?);
        Ok(times)
    };
    let (small, large) = (time(0..few)?, time(few..10 * few)?);
    for ((Selected { kind, .. }, small), large) in KINDS.iter().zip(small).zip(large) {
        goals.at_most(&format!("a {kind} among ten times as many, time"), large / small, 12.0);
    }
    goals.at_most("the operator at its peak, MiB", running.memory()?.peak, MAX_MIB);

    drop(running);
    let restarted = operator::start(cluster, binary)?;
    KINDS.iter().try_for_each(|kind| kind.regeneration(&api, &restarted, 1).map(drop))?;
    goals.at_most("the same after a restart, MiB", restarted.memory()?.peak, MAX_MIB);
    Ok(())
}

fn document(kind: &str, name: &str, spec: &Value) -> String {
    format!(
        "apiVersion: {GROUP}\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: default\nspec: {spec}\n"
    )
}

impl Selected {
    fn plural(&self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    fn grow(
        &self,
        cluster: &Cluster,
        api: &Api,
        range: Range<usize>,
        running: &Process,
    ) -> Result<()> {
        populate::each(api, range.clone(), |index| {
            let name = format!("app-{index}");
            [document(self.kind, &name, &(self.spec)(&name, 0))]
        })?;
        // With no pod to load the config, that is as far as an object gets.
        let reasons = "--output=jsonpath={.items[*].status.conditions[*].reason}";
        eventually("every object to be in the config", || {
            running.settle()?;
            let reasons = cluster.kubectl(["get", &self.plural(), reasons]).read()?;
            Ok(reasons.matches("Loading").count() >= range.end)
        })
    }

    /// The median time until a watch shows the new config, in milliseconds.
    fn regeneration(&self, api: &Api, running: &Process, index: usize) -> Result<f64> {
        running.settle()?;
        let (_watch, configs) = api.watch("/api/v1/namespaces/default/secrets", self.config)?;
        let next = || configs.recv_timeout(Duration::from_mins(1)).context("no config was written");
        next()?;
        let name = format!("app-{index}");
        let path = format!("/apis/{GROUP}/namespaces/default/{}/{name}", self.plural());
        let times = (1..=ROUNDS).map(|round| {
            let start = api.timed_patch(&path, &json!({"spec": (self.spec)(&name, round)}))?;
            let time = next()?.duration_since(start);
            running.settle()?;
            Ok(time.as_secs_f64() * 1e3)
        });
        Ok(median(&times.collect::<Result<Vec<_>>>()?))
    }
}
