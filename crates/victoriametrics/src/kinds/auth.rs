//! VMAuth: the authenticating proxy.

mod http_route;
mod ingress;

use portwarden_workload::InputKind;
use schemars::JsonSchema;
use serde::Deserialize;

use self::{http_route::HttpRoute, ingress::Ingress};
use crate::{
    component::{Component, Files},
    config::{AUTH_FILE, SecretKey, Text, UserSettings, auth_config},
    context::Context,
    names::AUTH_DIRECTORY,
    program::VMAUTH,
    spec::{Base, Updates, flattened},
    version::{Feature, Version},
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
    external_config: ExternalConfig,
    wait_for_config_reload: Option<bool>,
    internal_listen_port: Text,
    use_proxy_protocol: bool,
    ingress: Option<Ingress>,
    http_route: HttpRoute,
}

/// A config that is managed elsewhere.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct ExternalConfig {
    secret_ref: SecretKey,
    local_path: String,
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
        self.http_route.add(context, &auth);
        if self.wait_for_config_reload == Some(false) {
            context.note(
                "waitForConfigReload is not used: a user's status always waits for the pods"
                    .to_owned(),
            );
        }
        vec![auth]
    }

    fn add_config(&self, context: &mut Context, auth: &mut Component) {
        let users = &self.users;
        if !self.add_external_config(context, auth) && auth.flags.get("auth.config").is_none() {
            let mut files = Files::new(auth_secret_name(context.name), AUTH_DIRECTORY);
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
    }

    /// Returns whether it has one.
    fn add_external_config(&self, context: &mut Context, auth: &mut Component) -> bool {
        let ExternalConfig { secret_ref, local_path } = &self.external_config;
        let whole = SecretKey {
            name: self.config_secret.clone(),
            key: AUTH_FILE.to_owned(),
            optional: false,
        };
        let path = match (!whole.name.is_empty(), secret_ref.is_set(), !local_path.is_empty()) {
            (false, false, false) => return false,
            (true, false, false) => auth.file(InputKind::Secret, &whole),
            (false, true, false) => {
                if secret_ref.name.is_empty() || secret_ref.key.is_empty() {
                    let field = "/spec/externalConfig/secretRef";
                    context.invalid(field, "the name or the key is missing", "give both");
                }
                auth.file(InputKind::Secret, secret_ref)
            }
            (false, false, true) => {
                // Nothing else tells vmauth that the file has changed.
                if Version::of_tag(&auth.tag(context)).may_have(Feature::ConfigCheckInterval) {
                    auth.flags.push("configCheckInterval", "1m");
                }
                local_path.clone()
            }
            _ => {
                context.invalid(
                    "/spec/externalConfig",
                    "vmauth takes one config",
                    "keep one of configSecret, secretRef and localPath",
                );
                return true;
            }
        };
        auth.flags.push("auth.config", path);
        true
    }
}

/// The Secret with the generated config of the VMAuth `name`.
pub fn auth_secret_name(name: &str) -> String {
    format!("vmauth-config-{name}")
}

/// Refuses the `kind` at `field` if it could not reach vmauth.
fn is_reachable(context: &mut Context, auth: &Component, field: &str, kind: &str) -> bool {
    let is_loopback = auth.ports[0].is_loopback();
    if is_loopback {
        let message = format!("vmauth listens on loopback, which no {kind} can reach");
        context.invalid(field, message, "listen on every address");
    }
    !is_loopback
}

/// Upstream takes the field too, and does not use it either.
fn note_unused_name(context: &mut Context, auth: &Component, field: &str, name: &str) {
    if !name.is_empty() && name != auth.name {
        context.note(format!("{field}.name is not used: the object is named {}", auth.name));
    }
}
