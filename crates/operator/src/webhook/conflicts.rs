//! Reports the conflicts that stand in the cluster: admission can race, only warn, or be away.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use portwarden_engine::{Cluster, Fault, Known};
use portwarden_model::{Finding, ObjectRef};
use prometheus_client::metrics::{family::Family, gauge::Gauge};

use super::answer;
use crate::{
    context::Context,
    events::{Level, regarding},
};

/// Lets a burst of changes, such as one `kubectl apply`, be reviewed as one.
const SETTLING_TIME: Duration = Duration::from_secs(1);

/// Runs on the leader only.
pub(crate) async fn report(context: &Context) {
    context.watches.wait().await;
    let (mut updates, mut standing) = (context.touches(), BTreeMap::new());
    let mut subjects = context.cluster().port_holders().cloned().collect();
    let gauges: Family<[(&str, &str); 2], Gauge> =
        context.metrics.register("conflicts", "Port conflicts that stand");
    loop {
        let new = review(&context.cluster(), subjects, &mut standing);
        gauges.clear();
        for Finding { rule, severity, .. } in standing.values() {
            gauges.get_or_create(&[("rule", rule.name()), ("severity", severity.as_str())]).inc();
        }
        for finding in new {
            announce(context, &finding).await;
        }
        let Some(mut touched) = updates.recv().await else { return };
        tokio::time::sleep(SETTLING_TIME).await;
        while let Ok(more) = updates.try_recv() {
            touched.merge(more);
        }
        subjects = touched.objects().cloned().collect();
    }
}

/// Judges only the `subjects`, and the objects that they were in conflict with. Returns the new conflicts.
fn review(
    cluster: &Cluster,
    mut subjects: BTreeSet<ObjectRef>,
    standing: &mut BTreeMap<Fault, Finding>,
) -> Vec<Finding> {
    let doubtful: BTreeMap<_, _> =
        standing.extract_if(.., |fault, _| !fault.objects().is_disjoint(&subjects)).collect();
    subjects.extend(doubtful.keys().flat_map(Fault::objects).cloned());
    let mut new = Vec::new();
    for (fault, finding) in subjects.iter().flat_map(|subject| cluster.conflicts_of(subject)) {
        if !doubtful.contains_key(&fault) && !standing.contains_key(&fault) {
            new.push(finding.clone());
        }
        standing.insert(fault, finding);
    }
    new
}

async fn announce(context: &Context, finding: &Finding) {
    let objects: BTreeSet<_> = finding.locations.iter().map(|location| &location.object).collect();
    for object in objects {
        let namespace = object.namespace.as_deref().filter(|name| context.args.watches(name));
        let about = |known: &Known| regarding(&known.api_version, object, known.uid.clone());
        let about = context.cluster().known(object).map(about);
        if let Some(about) = about.filter(|_| namespace.is_some()) {
            let message = answer::line(finding, namespace);
            context.publish(about, Level::Warning, "PortConflict", &message).await;
        }
    }
}
