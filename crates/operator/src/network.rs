//! The leader's work for the part `node-network`.
//!
//! ```text
//! Nodes + templates + NodeNetworks ─plan─▶ NodeNetworks, one turn, statuses, HostNetworks ─▶ writes
//! ```

mod api;
mod daemon_set;
mod known;
mod plan;

use std::{sync::Mutex, time::Duration};

use k8s_openapi::{api::core::v1::Node, jiff::Timestamp};
use kube::api::DynamicObject;
use portwarden_model::ObjectRef;
use portwarden_network::{cluster::Rights, host_networks, node_networks, templates};
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};

use self::{known::Known, plan::Write};
use crate::{
    context::Context,
    fleet::deploy::{self, Deployer},
    lock::lock,
    names::NETWORK_AGENT,
    watch::{Watch, Watches},
};

/// Templates that are applied together are judged together.
const SETTLE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(5);
/// Without hostplumber's CRDs the agents still run and report.
const CRD_PATIENCE: Duration = Duration::from_secs(10);

type Census = Family<[(&'static str, String); 1], Gauge>;

pub(crate) async fn run(context: &Context) {
    let (client, known, changed) = (&context.client, Mutex::new(Known::default()), Notify::new());
    let (own, foreign) = (Watches::new(&context.metrics), Watches::new(&context.metrics));
    let note = |set: fn(&mut Known, &ObjectRef, Option<Value>) -> bool| {
        let (known, changed) = (&known, &changed);
        move |name: ObjectRef, object: Option<DynamicObject>| {
            if set(&mut lock(known), &name, object.map(|object| json!(object))) {
                changed.notify_one();
            }
        }
    };
    let [note_node, note_network, note_template, note_report] =
        &mut [Known::set_node, Known::set_network, Known::set_template, Known::set_host_network]
            .map(note);
    lock(&known).scopes.clone_from(&context.args.watch_namespaces);
    let reports = Watch::new(client, "hostnetworks", &host_networks()).within([NETWORK_AGENT]);

    let (rights, config_map) = (watch::Sender::default(), watch::Sender::default());
    let render = &|keys: &_| daemon_set::of(&context.args, keys, *rights.borrow());
    let deployer = Deployer {
        name: NETWORK_AGENT,
        metric: "network_settings_refused",
        may_monitor: true,
        render,
    };
    let grant =
        |needed: Rights| _ = config_map.send_if_modified(|_| rights.send_replace(needed) != needed);
    // In this order, the watches are pending before they are waited for.
    tokio::join!(
        biased;
        own.follow(Watch::plain::<Node>(client, "nodes with networks"), note_node),
        own.follow(Watch::new(client, "nodenetworks", &node_networks()), note_network),
        // In all namespaces: a template that went out of sight would be taken for deleted, and undone.
        foreign.follow(Watch::new(client, "hostnetworktemplates", &templates()), note_template),
        foreign.follow(reports, note_report),
        async {
            _ = tokio::join!(own.wait(), context.watches.wait(), timeout(CRD_PATIENCE, foreign.wait()));
            grant(lock(&known).cluster.rights());
            tokio::join!(deploy::run(context, &deployer, &config_map), async {
                let census = context.metrics.register("node_networks", "Nodes, by the state of their network");
                loop {
                    let pass = pass(context, &known, foreign.have_listed(), &census);
                    let is_done = context.metrics.measure("network", pass).await.is_ok() && foreign.have_listed();
                    grant(lock(&known).cluster.rights());
                    _ = timeout(if is_done { Duration::MAX } else { RETRY }, changed.notified()).await;
                    sleep(SETTLE).await;
                }
            })
        }
    );
}

/// A write that fails does not hold up the others.
async fn pass(
    context: &Context,
    known: &Mutex<Known>,
    has_templates: bool,
    census: &Census,
) -> kube::Result<()> {
    // A turn whose write got no answer may have been given. No other is, until that is known.
    let doubtful = lock(known).doubtful.clone();
    for node in doubtful {
        let object = api::node_network(&context.client, &node).await;
        let object = object
            .inspect_err(|error| tracing::warn!(node, %error, "cannot read the NodeNetwork"))?;
        lock(known).set_answer(&node, object);
    }
    let plan =
        plan::plan(&lock(known), &context.args.network_node_label, has_templates, Timestamp::now());
    for (state, count) in plan.census {
        census.get_or_create(&[("state", state.to_string().to_lowercase())]).set(count);
    }
    let mut result = Ok(());
    for write in plan.writes {
        if let Write::Assign { node, .. } = &write {
            lock(known).doubtful.insert(node.clone());
        }
        match api::write(context, &write).await {
            Ok(answer) => lock(known).note_written(write, answer),
            Err(error) => {
                tracing::warn!(%error, "cannot {write}");
                result = Err(error);
            }
        }
    }
    result
}
