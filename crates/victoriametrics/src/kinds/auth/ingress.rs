//! The Ingress in front of a VMAuth.

use k8s_openapi::api::networking::v1::{IngressRule, IngressTLS};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{is_reachable, note_unused_name};
use crate::{component::Component, context::Context, spec::NamedMetadata};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Ingress {
    #[serde(flatten)]
    metadata: NamedMetadata,
    #[serde(rename = "class_name")]
    class_name: Option<String>,
    host: Option<String>,
    paths: Vec<String>,
    tls_hosts: Vec<String>,
    tls_secret_name: String,
    extra_rules: Vec<IngressRule>,
    extra_tls: Vec<IngressTLS>,
}

impl Ingress {
    pub fn add(self, context: &mut Context, auth: &Component) {
        if !is_reachable(context, auth, "/spec/ingress", "Ingress") {
            return;
        }
        note_unused_name(context, auth, "ingress", &self.metadata.name);
        let backend = json!({"service": {"name": auth.name, "port": {"name": "http"}}});
        let paths = if self.paths.is_empty() { vec!["/".to_owned()] } else { self.paths };
        let route = |path| json!({"path": path, "pathType": "Prefix", "backend": backend});
        let paths: Vec<_> = paths.iter().map(route).collect();

        let has_tls = !self.tls_secret_name.is_empty();
        if has_tls == self.tls_hosts.is_empty() {
            context.invalid(
                "/spec/ingress/tlsHosts",
                "tlsHosts and tlsSecretName need each other",
                "give both or neither",
            );
        }
        let mut hosts: Vec<_> = self.tls_hosts.iter().map(Some).collect();
        let host = self.host.as_ref().filter(|host| !host.is_empty());
        if hosts.is_empty() {
            hosts.push(host);
        } else if !hosts.contains(&host) && host.is_some() {
            context.note("ingress.host is not used, as it is not among tlsHosts".to_owned());
        }
        let rules = hosts.iter().map(|host| json!({"host": host, "http": {"paths": paths}}));
        let rules: Vec<_> = rules.chain(self.extra_rules.iter().map(|rule| json!(rule))).collect();
        let tls =
            has_tls.then(|| json!({"secretName": self.tls_secret_name, "hosts": self.tls_hosts}));
        let tls: Vec<_> =
            tls.into_iter().chain(self.extra_tls.iter().map(|entry| json!(entry))).collect();
        let ingress = json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "Ingress",
            "metadata": {"labels": self.metadata.rest.labels, "annotations": self.metadata.rest.annotations},
            "spec": {"ingressClassName": self.class_name, "rules": rules, "tls": (!tls.is_empty()).then_some(tls)},
        });
        auth.add(context, ingress, "/spec/ingress");
    }
}
