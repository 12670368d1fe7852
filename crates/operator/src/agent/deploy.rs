//! Keeps the agents' DaemonSet as their ConfigMap asks. Settings that cannot work leave it as it is.

use std::time::Duration;

use k8s_openapi::api::{apps::v1::DaemonSet, core::v1::ConfigMap};
use kube::api::{DynamicObject, Patch, PatchParams};
use portwarden_agent::Settings;
use portwarden_engine::describe;
use portwarden_model::{Finding, ObjectRef, Rule, Severity};
use prometheus_client::metrics::gauge::Gauge;
use serde_json::Value;
use tokio::sync::watch;

use super::daemon_set;
use crate::{
    context::Context,
    events::{Level, regarding},
    kinds,
    names::{AGENT, OPERATOR},
    watch::{Watch, Watches},
};

/// How soon to look again whether a port has come free, or the API server has come back.
const RETRY: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
enum Halt {
    #[error("the agents stay as they are: {0}")]
    Refused(String),
    #[error("cannot apply the agents' DaemonSet: {0}")]
    Failed(#[from] kube::Error),
}

pub(super) async fn run(context: &Context) {
    let (client, watches) = (&context.client, Watches::new(&context.metrics));
    // Fires also when the DaemonSet has been edited or deleted.
    let config_map = watch::Sender::<Option<ConfigMap>>::default();
    let note_settings = &mut |_, object| _ = config_map.send_replace(object);
    let settings = Watch::typed(client, "agents' settings").within([AGENT]).named(AGENT);
    let mut generation = None;
    let note_edit = &mut |_, object: Option<DynamicObject>| {
        let now = object.and_then(|object| object.metadata.generation);
        config_map.send_if_modified(|_| std::mem::replace(&mut generation, now) != now);
    };
    let edits = Watch::plain::<DaemonSet>(client, "agents' daemonset").within([AGENT]).named(AGENT);
    // In this order, the watches are pending before they are waited for.
    tokio::join!(biased; watches.follow(settings, note_settings), watches.follow(edits, note_edit), async {
        watches.wait().await;
        follow(context, config_map.subscribe()).await;
    });
}

async fn follow(context: &Context, mut changes: watch::Receiver<Option<ConfigMap>>) {
    let refused: Gauge = context
        .metrics
        .register("agent_settings_refused", "Whether the agents' ConfigMap is refused");
    let mut complaint = None;
    loop {
        let config_map = changes.borrow_and_update().clone().unwrap_or_default();
        let outcome = reconcile(context, &config_map).await;
        let message = outcome.as_ref().err().map(Halt::to_string);
        refused.set(message.is_some().into());
        if let Some(message) = message.as_ref().filter(|_| message != complaint) {
            let name = ObjectRef::new("ConfigMap", Some(AGENT), AGENT);
            let regarding = regarding("v1", &name, config_map.metadata.uid);
            context.publish(regarding, Level::Warning, "NotApplied", message).await;
        }
        complaint = message;
        let patience = if outcome.is_ok() { Duration::MAX } else { RETRY };
        _ = tokio::time::timeout(patience, changes.changed()).await;
    }
}

async fn reconcile(context: &Context, config_map: &ConfigMap) -> Result<(), Halt> {
    let settings = Settings::from_keys(&config_map.data.clone().unwrap_or_default())
        .map_err(|error| Halt::Refused(error.to_string()))?;
    let wanted = daemon_set::of(&context.args, &settings)
        .map_err(|faults| refusal(faults.iter().map(|fault| fault.message.clone())))?;
    let change = context.cluster().change_to(&wanted, None);
    let mut findings = context.cluster().judge(&change).findings;
    findings.retain(stops_an_agent);
    if findings.is_empty() {
        apply(context, &wanted).await
    } else {
        Err(refusal(findings.iter().map(|finding| describe(finding, Some(AGENT)))))
    }
}

/// For other workloads these rules leave room for doubt. The agent has no listener but those declared, and adds no address.
fn stops_an_agent(finding: &Finding) -> bool {
    finding.severity == Severity::Error
        || matches!(
            finding.rule,
            Rule::HostPortConflict | Rule::HostPortInUse | Rule::InvalidListenAddress
        )
}

fn refusal(reasons: impl Iterator<Item = String>) -> Halt {
    Halt::Refused(reasons.collect::<Vec<_>>().join("; "))
}

/// Writes only what a dry run shows to be a change.
async fn apply(context: &Context, wanted: &Value) -> Result<(), Halt> {
    let api = kinds::api(&context.client, &ObjectRef::new("DaemonSet", Some(AGENT), AGENT))?;
    let write =
        async |params: PatchParams| api.patch(AGENT, &params.force(), &Patch::Apply(wanted)).await;
    let spec = |object: DynamicObject| object.data["spec"].clone();
    let live = api.get_opt(AGENT).await?.map(spec);
    if live != Some(spec(write(PatchParams::apply(OPERATOR).dry_run()).await?)) {
        write(PatchParams::apply(OPERATOR)).await?;
        tracing::info!("applied the agents' DaemonSet");
    }
    Ok(())
}
