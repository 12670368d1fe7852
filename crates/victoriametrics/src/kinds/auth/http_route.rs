//! The Gateway API's route to a VMAuth.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{is_reachable, note_unused_name};
use crate::{component::Component, config::compact, context::Context, spec::NamedMetadata};

const FIELD: &str = "/spec/httpRoute";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct HttpRoute {
    #[serde(flatten)]
    metadata: NamedMetadata,
    hostnames: Vec<String>,
    parent_refs: Vec<Map<String, Value>>,
    /// In place of the rule for all paths. Each sends to vmauth.
    extra_rules: Vec<Map<String, Value>>,
}

impl HttpRoute {
    pub fn add(self, context: &mut Context, auth: &Component) {
        let metadata = &self.metadata.rest;
        let mut spec = compact(
            json!({"hostnames": self.hostnames, "parentRefs": self.parent_refs, "rules": self.extra_rules}),
        );
        // Charts write `{}` for none.
        let is_blank =
            spec == json!({}) && metadata.labels.is_empty() && metadata.annotations.is_empty();
        if is_blank || !is_reachable(context, auth, FIELD, "HTTPRoute") {
            return;
        }
        note_unused_name(context, auth, "httpRoute", &self.metadata.name);
        if self.extra_rules.is_empty() {
            spec["rules"] = json!([{"matches": [{"path": {"type": "PathPrefix", "value": "/"}}]}]);
        }
        let backends = json!([{"name": auth.name, "port": auth.service_port(&auth.ports[0])}]);
        for rule in spec["rules"].as_array_mut().into_iter().flatten() {
            if rule.get("backendRefs").is_some_and(|written| *written != backends) {
                context.note(
                    "backendRefs in httpRoute.extraRules are not used, as every rule sends to vmauth".to_owned(),
                );
            }
            rule["backendRefs"] = backends.clone();
        }
        let route = json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "HTTPRoute",
            "metadata": {"labels": metadata.labels, "annotations": metadata.annotations},
            "spec": spec,
        });
        auth.add(context, route, FIELD);
    }
}
