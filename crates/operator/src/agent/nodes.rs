//! Keeps each Node's condition equal to its verdict, and removes the reports of agents that were killed.

use std::{
    collections::{BTreeMap, HashMap},
    time::Duration,
};

use k8s_openapi::{api::core::v1::Node, apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions},
};
use portwarden_agent::{NodeReport, Verdict, is_wanted};
use portwarden_model::ObjectRef;
use portwarden_workload::items_of;
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use crate::standings::Standing;
use crate::{
    context::Context,
    watch::{Watch, Watches},
};

const CONDITION: &str = "OverMemoryLimit";
/// A pass reads only memory, and is also what retries a failed write.
const PASS_PERIOD: Duration = Duration::from_secs(5);
/// Leaves an agent the time to remove its own report, and the watch of Nodes the time to catch up.
const SWEEP_DELAY: Duration = Duration::from_secs(10);

/// What is kept of a Node.
struct Known {
    wants_agent: bool,
    /// The status of our condition.
    condition: Option<String>,
}

type Nodes = watch::Sender<BTreeMap<String, Known>>;

pub(super) async fn run(context: &Context) {
    let (nodes, watches) = (Nodes::default(), Watches::new(&context.metrics));
    let handle = &mut |key: ObjectRef, node: Option<DynamicObject>| {
        nodes.send_modify(|nodes| match node {
            Some(node) => _ = nodes.insert(key.name.clone(), Known::of(context, &node)),
            None => _ = nodes.remove(&key.name),
        });
    };
    let watch = watches.follow(Watch::plain::<Node>(&context.client, "agents' nodes"), handle);
    // In this order, the watch is pending before the passes wait for it.
    tokio::join!(biased; watch, async {
        watches.wait().await;
        make_passes(context, &nodes).await;
    });
}

async fn make_passes(context: &Context, nodes: &Nodes) {
    let gauges: Family<[(&str, &str); 1], Gauge> =
        context.metrics.register("nodes", "Nodes that should have an agent, by verdict");
    let (mut standings, mut orphans) = (context.standings.subscribe(), HashMap::new());
    loop {
        for verdict in [Verdict::Fine, Verdict::Over, Verdict::Unknown] {
            let count = count(context, nodes, verdict);
            gauges.get_or_create(&[("verdict", verdict.into())]).set(count);
        }
        let pass = async {
            write_conditions(context, nodes).await.and(sweep(context, nodes, &mut orphans).await)
        };
        if let Err(error) = context.metrics.measure("nodes", pass).await {
            tracing::warn!(%error, "cannot write a Node's condition or remove its report");
        }
        _ = tokio::time::timeout(PASS_PERIOD, standings.changed()).await;
    }
}

fn count(context: &Context, nodes: &Nodes, verdict: Verdict) -> i64 {
    let (nodes, standings) = (nodes.borrow(), context.standings.borrow());
    let of =
        |name: &String| standings.get(name).map_or(Verdict::Unknown, |standing| standing.verdict);
    nodes.iter().map(|(name, node)| i64::from(node.wants_agent && of(name) == verdict)).sum()
}

/// One node that fails holds up no other.
async fn write_conditions(context: &Context, nodes: &Nodes) -> kube::Result<()> {
    let due: Vec<_> = {
        let (nodes, standings) = (nodes.borrow(), context.standings.borrow());
        let is_current = |(name, node): &(&String, &Known)| {
            node.condition.as_deref() == standings.get(*name).map(|standing| state(standing).0)
        };
        let outdated = nodes.iter().filter(|node| !is_current(node));
        outdated.map(|(name, _)| (name.clone(), condition(standings.get(name)))).collect()
    };
    let (api, mut outcome) = (Api::<Node>::all(context.client.clone()), Ok(()));
    let params = PatchParams { field_manager: Some("portwarden".into()), ..PatchParams::default() };
    for (name, condition) in due {
        let patch = Patch::Strategic(json!({"status": {"conditions": [condition]}}));
        let written = unless_gone(api.patch_status(&name, &params, &patch).await);
        // The next pass may come before the watch has shown this.
        nodes.send_modify(|nodes| {
            if let Some(node) = nodes.get_mut(&name).filter(|_| written.is_ok()) {
                node.condition = condition["status"].as_str().map(str::to_owned);
            }
        });
        outcome = outcome.and(written);
    }
    outcome
}

/// The status and the reason of the condition.
fn state(standing: &Standing) -> (&'static str, &'static str) {
    match standing.verdict {
        Verdict::Fine => ("False", "WithinLimit"),
        Verdict::Over => ("True", "MemoryStalls"),
        Verdict::Unknown => ("Unknown", "ReportIsStale"),
    }
}

/// A node without a report has no condition.
fn condition(standing: Option<&Standing>) -> Value {
    let Some(standing) = standing else { return json!({"type": CONDITION, "$patch": "delete"}) };
    let ((status, reason), now) = (state(standing), Timestamp::now());
    json!({
        "type": CONDITION,
        "status": status,
        "reason": reason,
        "message": standing.report.grounds(now),
        "lastTransitionTime": Time(now),
        "lastHeartbeatTime": Time(now),
    })
}

/// `orphans` has, by node, since when its report has been unwanted.
async fn sweep(
    context: &Context,
    nodes: &Nodes,
    orphans: &mut HashMap<String, Instant>,
) -> kube::Result<()> {
    let due: Vec<_> = {
        let (nodes, standings) = (nodes.borrow(), context.standings.borrow());
        let unwanted =
            standings.keys().filter(|name| nodes.get(*name).is_none_or(|node| !node.wants_agent));
        let since = |name: &String| orphans.get(name).copied().unwrap_or_else(Instant::now);
        *orphans = unwanted.map(|name| (name.clone(), since(name))).collect();
        let overdue = orphans.iter().filter(|(_, since)| since.elapsed() >= SWEEP_DELAY);
        overdue
            .filter_map(|(name, _)| Some((name.clone(), standings.get(name)?.report.uid())))
            .collect()
    };
    let (api, mut outcome) = (Api::<NodeReport>::all(context.client.clone()), Ok(()));
    for (node, uid) in due {
        tracing::info!(node, "removing the report of a node that should have no agent");
        let params =
            DeleteParams::default().preconditions(Preconditions { uid, resource_version: None });
        outcome = outcome.and(unless_gone(api.delete(&node, &params).await));
    }
    outcome
}

fn unless_gone<T>(answer: kube::Result<T>) -> kube::Result<()> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        answer => answer.map(drop),
    }
}

impl Known {
    fn of(context: &Context, node: &DynamicObject) -> Self {
        let mut conditions = items_of(&node.data["status"]["conditions"]);
        let ours = conditions.find(|condition| condition["type"] == CONDITION);
        let is_linux = node.labels().get("kubernetes.io/os").is_some_and(|os| os == "linux");
        Self {
            wants_agent: is_linux && is_wanted(&context.args.agent_node_label, node.labels()),
            condition: ours.and_then(|ours| ours["status"].as_str()).map(str::to_owned),
        }
    }
}
