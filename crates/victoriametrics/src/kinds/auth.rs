//! VMAuth: the authenticating proxy.

use k8s_openapi::api::networking::v1::{IngressRule, IngressTLS};
use portwarden_workload::InputKind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    component::{Component, Files},
    config::{AUTH_FILE, SecretKey, Text, UserSettings, auth_config},
    context::Context,
    program::VMAUTH,
    spec::{Base, Metadata, Updates, flattened},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(flatten, deserialize_with = "flattened")]
    base: Base,
    #[serde(flatten)]
    updates: Updates,
    #[serde(flatten)]
    users: UserSettings,
    config_secret: String,
    internal_listen_port: Text,
    use_proxy_protocol: bool,
    ingress: Option<Ingress>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Ingress {
    #[serde(flatten)]
    metadata: Metadata,
    #[serde(rename = "class_name")]
    class_name: Option<String>,
    host: Option<String>,
    paths: Vec<String>,
    tls_hosts: Vec<String>,
    tls_secret_name: String,
    extra_rules: Vec<IngressRule>,
    extra_tls: Vec<IngressTLS>,
}

impl Spec {
    pub(super) fn describe(mut self, context: &mut Context) -> Vec<Component> {
        let mut auth = Component::of_resource(context, &VMAUTH, std::mem::take(&mut self.base));
        auth.roll_as_deployment(&self.updates);
        auth.flags.switch("httpListenAddr.useProxyProtocol", self.use_proxy_protocol);
        auth.ports[0].proxy_protocol = auth.flags.is_on("httpListenAddr.useProxyProtocol");
        let field = ("internalListenPort", self.internal_listen_port.0.as_str());
        if auth.listen_if_set("internal", "httpInternalListenAddr", field) {
            auth.admin_port = 1;
        }
        self.add_config(context, &mut auth);
        if let Some(ingress) = self.ingress {
            ingress.add(context, &auth);
        }
        vec![auth]
    }

    fn add_config(&self, context: &mut Context, auth: &mut Component) {
        let (users, own_secret) = (&self.users, self.config_secret.clone());
        if own_secret.is_empty() && auth.flags.get("auth.config").is_none() {
            let mut files = Files::new(auth_secret_name(context.name), "/opt/vmauth");
            auth.generate(context, &mut files, |parent, observed| {
                auth_config(parent, users, observed)
            });
            auth.flags.push("auth.config", format!("{}/{AUTH_FILE}", files.directory));
            auth.files = Some(files);
            return;
        }
        if *users != UserSettings::default() {
            context.note("the user selectors and unauthorizedUserAccessSpec are not used, as it has a config of its own".to_owned());
        }
        if !own_secret.is_empty() {
            let key = SecretKey { name: own_secret, key: AUTH_FILE.to_owned(), optional: false };
            let path = auth.file(InputKind::Secret, &key);
            auth.flags.push("auth.config", path);
        }
    }
}

/// The Secret with the generated config of the VMAuth `name`.
pub fn auth_secret_name(name: &str) -> String {
    format!("vmauth-config-{name}")
}

impl Ingress {
    fn add(self, context: &mut Context, auth: &Component) {
        if auth.ports[0].is_loopback() {
            return context.invalid(
                "/spec/ingress",
                "vmauth listens on loopback, which no Ingress can reach",
                "listen on every address",
            );
        }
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
            "metadata": {"labels": self.metadata.labels, "annotations": self.metadata.annotations},
            "spec": {"ingressClassName": self.class_name, "rules": rules, "tls": (!tls.is_empty()).then_some(tls)},
        });
        auth.add(context, ingress, "/spec/ingress");
    }
}
