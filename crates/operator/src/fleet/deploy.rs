//! Keeps a fleet's DaemonSet as its ConfigMap asks. Settings that cannot work leave it as it is.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::ConfigMap};
use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams};
use portwarden_engine::describe;
use portwarden_model::{Finding, ObjectRef, Rule, Severity};
use prometheus_client::metrics::gauge::Gauge;
use serde_json::Value;
use tokio::sync::watch;

use super::Objects;
use crate::{
    context::Context,
    events::{Level, regarding},
    kinds,
    names::OPERATOR,
    watch::{Watch, Watches},
};

/// How soon to look again whether a port has come free, or the API server has come back.
const RETRY: Duration = Duration::from_secs(15);
/// How soon to look again whether the Prometheus Operator has been installed.
const MONITOR_RETRY: Duration = Duration::from_mins(5);

type Keys = BTreeMap<String, String>;

/// How to make one fleet.
pub(crate) struct Deployer<'a> {
    pub name: &'static str,
    /// The gauge that is 1 while the ConfigMap is refused.
    pub metric: &'static str,
    /// Whether the operator has the right to its PodMonitor.
    pub may_monitor: bool,
    pub render: &'a (dyn Fn(&Keys) -> Result<Objects, String> + Sync),
}

#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error("the agents stay as they are: {0}")]
    Refused(String),
    #[error("cannot apply the agents' objects: {0}")]
    Failed(#[from] kube::Error),
}

/// `config_map` is filled in here. Mark it as modified when what `render` makes of it may have changed.
pub(crate) async fn run(
    context: &Context,
    deployer: &Deployer<'_>,
    config_map: &watch::Sender<Option<ConfigMap>>,
) {
    let (client, watches, name) = (&context.client, Watches::new(&context.metrics), deployer.name);
    let note_settings = &mut |_, object| _ = config_map.send_replace(object);
    let settings = Watch::typed(client, "agents' settings").within([name]).named(name);
    let mut generation = None;
    let note_edit = &mut |_, object: Option<DynamicObject>| {
        let now = object.and_then(|object| object.metadata.generation);
        config_map.send_if_modified(|_| std::mem::replace(&mut generation, now) != now);
    };
    let edits = Watch::plain::<DaemonSet>(client, "agents' daemonset").within([name]).named(name);
    // In this order, the watches are pending before they are waited for.
    tokio::join!(biased; watches.follow(settings, note_settings), watches.follow(edits, note_edit), async {
        watches.wait().await;
        follow(context, deployer, config_map.subscribe()).await;
    });
}

async fn follow(
    context: &Context,
    deployer: &Deployer<'_>,
    mut changes: watch::Receiver<Option<ConfigMap>>,
) {
    let refused: Gauge =
        context.metrics.register(deployer.metric, "Whether the agents' ConfigMap is refused");
    let mut complaint = None;
    loop {
        let config_map = changes.borrow_and_update().clone().unwrap_or_default();
        let outcome = reconcile(context, deployer, &config_map.data.unwrap_or_default()).await;
        let message = outcome.as_ref().err().map(Halt::to_string);
        refused.set(message.is_some().into());
        if let Some(message) = message.as_ref().filter(|_| message != complaint) {
            let name = ObjectRef::new("ConfigMap", Some(deployer.name), deployer.name);
            let regarding = regarding("v1", &name, config_map.metadata.uid);
            context.publish(regarding, Level::Warning, "NotApplied", message).await;
        }
        complaint = message;
        _ = tokio::time::timeout(outcome.unwrap_or(RETRY), changes.changed()).await;
    }
}

/// Returns how soon to look again.
async fn reconcile(
    context: &Context,
    deployer: &Deployer<'_>,
    keys: &Keys,
) -> Result<Duration, Halt> {
    let (Objects { daemon_set, monitor }, name) =
        ((deployer.render)(keys).map_err(Halt::Refused)?, deployer.name);
    let change = context.cluster().change_to(&daemon_set, None);
    let findings = context.cluster().judge(&change).findings;
    let reasons: Vec<_> = findings
        .iter()
        .filter(|own| stops_an_agent(own))
        .map(|own| describe(own, Some(name)))
        .collect();
    if !reasons.is_empty() {
        return Err(Halt::Refused(reasons.join("; ")));
    }
    apply(context, name, "DaemonSet", Some(&daemon_set)).await?;
    if !deployer.may_monitor {
        return Ok(Duration::MAX);
    }
    match apply(context, name, "PodMonitor", monitor.as_ref()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(MONITOR_RETRY),
        answer => Ok(answer.map(|()| Duration::MAX)?),
    }
}

/// For other workloads these rules leave room for doubt. An agent has no listener but those declared.
fn stops_an_agent(finding: &Finding) -> bool {
    finding.severity == Severity::Error
        || matches!(
            finding.rule,
            Rule::HostPortConflict | Rule::HostPortInUse | Rule::InvalidListenAddress
        )
}

/// Writes only what a dry run shows to be a change.
async fn apply(
    context: &Context,
    name: &str,
    kind: &str,
    wanted: Option<&Value>,
) -> kube::Result<()> {
    let api = kinds::api(&context.client, &ObjectRef::new(kind, Some(name), name))?;
    let spec = |object: DynamicObject| object.data["spec"].clone();
    let live = api.get_opt(name).await?.map(spec);
    let Some(wanted) = wanted else {
        return if live.is_some() {
            api.delete(name, &DeleteParams::default()).await.map(drop)
        } else {
            Ok(())
        };
    };
    let write =
        async |params: PatchParams| api.patch(name, &params.force(), &Patch::Apply(wanted)).await;
    if live != Some(spec(write(PatchParams::apply(OPERATOR).dry_run()).await?)) {
        write(PatchParams::apply(OPERATOR)).await?;
        tracing::info!(name, "applied the agents' {kind}");
    }
    Ok(())
}
