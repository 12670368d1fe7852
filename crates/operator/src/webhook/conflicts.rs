//! Reports the conflicts that stand in the cluster: admission can race, only warn, or be away.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::core::v1::ObjectReference;
use portwarden_model::{Finding, ObjectRef};
use prometheus_client::metrics::{family::Family, gauge::Gauge};

use super::verdict;
use crate::{context::Context, events::Level, inventory::Known};

/// Lets a burst of changes, such as one `kubectl apply`, be reviewed as one.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// A conflict is known by its rule, its objects and its ports.
type Identity = (portwarden_model::Rule, Vec<ObjectRef>, Vec<i64>);

/// Runs on the leader only.
pub(crate) async fn report(context: &Context) {
    context.watches.wait().await;
    let (mut changes, mut standing) = (context.inventory_changes.subscribe(), BTreeMap::new());
    let gauges = Family::<[(&str, &str); 2], Gauge>::default();
    context.metrics.register("conflicts", "Port conflicts that stand", gauges.clone());
    loop {
        let new = review(context, &mut standing);
        gauges.clear();
        for conflict in standing.values() {
            gauges
                .get_or_create(&[
                    ("rule", conflict.rule.name()),
                    ("severity", conflict.severity.as_str()),
                ])
                .inc();
        }
        for finding in new {
            announce(context, &finding).await;
        }
        if changes.changed().await.is_err() {
            return;
        }
        tokio::time::sleep(SETTLING_TIME).await;
    }
}

/// Judges only what has changed, and those it was in conflict with. Returns the new conflicts.
fn review(context: &Context, standing: &mut BTreeMap<Identity, Finding>) -> Vec<Finding> {
    let (mut inventory, config) = (context.inventory(), context.config());
    let mut subjects = inventory.take_unreviewed();
    let doubtful = standing.extract_if(.., |(_, objects, _), _| {
        objects.iter().any(|object| subjects.contains(object))
    });
    let doubtful: BTreeMap<_, _> = doubtful.collect();
    subjects.extend(doubtful.keys().flat_map(|(_, objects, _)| objects.iter().cloned()));
    let mut new = Vec::new();
    for finding in subjects.iter().flat_map(|subject| inventory.conflicts_of(subject, &config)) {
        let identity = identity(&finding);
        if !doubtful.contains_key(&identity) && !standing.contains_key(&identity) {
            new.push(finding.clone());
        }
        standing.insert(identity, finding);
    }
    new
}

fn identity(finding: &Finding) -> Identity {
    let mut objects: Vec<_> =
        finding.locations.iter().map(|location| location.object.clone()).collect();
    objects.sort();
    objects.dedup();
    (finding.rule, objects, finding.ports.clone())
}

async fn announce(context: &Context, finding: &Finding) {
    for object in identity(finding).1 {
        let Some(namespace) = object.namespace.clone().filter(|it| context.args.watches(it)) else {
            continue;
        };
        let known = |known: &Known| (known.api_version.clone(), known.uid.clone());
        let Some((api_version, uid)) = context.inventory().known(&object).map(known) else {
            continue;
        };
        let message = verdict::line(finding, Some(&namespace));
        let regarding = ObjectReference {
            api_version: Some(api_version),
            kind: Some(object.kind.clone()),
            namespace: Some(namespace),
            name: Some(object.name.clone()),
            uid,
            ..ObjectReference::default()
        };
        context.events.publish(regarding, Level::Warning, "PortConflict", &message).await;
    }
}
