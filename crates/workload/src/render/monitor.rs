//! The PodMonitor for listeners that serve metrics.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Context, RenderedObject, Resolved, object::Origins};
use crate::Metrics;

pub(super) fn object(context: &mut Context) -> Option<RenderedObject> {
    let (mut endpoints, mut labels, mut origins) =
        (Vec::new(), BTreeMap::new(), Origins::default());
    for listener in context.listeners.iter().filter(|listener| listener.address.is_some()) {
        let Some(metrics) = &listener.spec.metrics else { continue };
        let field = format!("{}/metrics", listener.field);
        listener.refuse_if_loopback(context, field.clone(), "a remote scraper");
        if !listener.speaks_http() {
            context.invalid(
                &field,
                format!("listener {} does not speak HTTP", listener.spec.name),
                "remove metrics",
            );
        }
        origins.add(format!("/spec/podMetricsEndpoints/{}", endpoints.len()), field);
        endpoints.push(endpoint(listener, metrics));
        labels.extend(metrics.labels.clone());
    }
    if endpoints.is_empty() {
        return None;
    }
    if !context.observed.pod_monitors {
        context.note("the PodMonitor is left out, as its CRD was not found".to_owned());
        return None;
    }
    match context.listeners.iter().find(|listener| listener.is_reloader()) {
        Some(own) if own.is_loopback() => {
            context.note("the reloader is not scraped: it listens on loopback".to_owned());
        }
        Some(own) => endpoints.push(endpoint(own, &Metrics::default())),
        None => {}
    }
    let json = json!({
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "PodMonitor",
        "metadata": {"name": context.name, "labels": labels},
        "spec": {"selector": {"matchLabels": context.selector()}, "podMetricsEndpoints": endpoints},
    });
    Some(context.object(json, origins))
}

fn endpoint(listener: &Resolved, metrics: &Metrics) -> Value {
    json!({
        "port": listener.spec.name,
        "path": metrics.path.as_deref().unwrap_or("/metrics"),
        "scheme": listener.scheme(),
        "interval": metrics.interval,
    })
}
