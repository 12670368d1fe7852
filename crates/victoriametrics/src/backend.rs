//! Where the programs of a resource are reached, for the users and alerts that other resources route to them.

use std::collections::BTreeMap;

use portwarden_model::ObjectRef;
use serde_json::Value;

use crate::{
    BackendUrls, Defaults, Observed, ParentKind,
    component::Component,
    context::Context,
    kinds::{MAX_ALERTMANAGERS, describe},
    read::LENIENT,
};

impl ParentKind {
    /// Where the programs of a resource are reached.
    pub fn backends(self, json: &Value, defaults: &Defaults) -> Vec<BackendUrls> {
        let observed = Observed { defaults: defaults.clone(), ..Observed::default() };
        let mut context = Context::new(self, json, &observed);
        let components = describe(json, &LENIENT, &mut context);
        let labels = serde_json::from_value(json["metadata"]["labels"].clone()).unwrap_or_default();
        components.iter().filter_map(|component| backend(&context, component, &labels)).collect()
    }
}

fn backend(
    context: &Context,
    component: &Component,
    labels: &BTreeMap<String, String>,
) -> Option<BackendUrls> {
    let port = component.ports.first()?;
    let domain =
        context.cluster_domain.as_ref().map(|domain| format!(".{domain}")).unwrap_or_default();
    let host = format!("{}.{}.svc{domain}", component.name, context.namespace);
    // The resource is not validated yet, and only Alertmanagers are dialled pod by pod.
    let pods = match context.kind {
        ParentKind::VMAlertmanager => component.replicas().min(MAX_ALERTMANAGERS),
        _ => 0,
    };
    let url = component.url(&host, component.service_port(port));
    // In the arguments or the config of another resource, these would read that one's environment.
    if url.contains("$(") || url.contains("%{") {
        return None;
    }
    let kind = match context.kind.parts() {
        [] => context.kind.as_str().to_owned(),
        _ => format!("{}/{}", context.kind.as_str(), component.program.app),
    };
    Some(BackendUrls {
        id: ObjectRef::new(&kind, Some(context.namespace), context.name),
        labels: labels.clone(),
        url,
        pod_urls: (0..pods)
            .map(|ordinal| component.url(&component.pod_host(context, ordinal), port.number()))
            .collect(),
    })
}
