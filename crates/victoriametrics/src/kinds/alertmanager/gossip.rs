//! TLS between Alertmanager's replicas.

use k8s_openapi::api::core::v1::EnvVar;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::tls::{ClientTls, ServerTls};
use crate::{
    component::{Component, Files},
    config::{self, compact},
    context::Context,
};

const SERVER: &str = "/spec/gossipConfig/tls_server_config";
const CLIENT: &str = "/spec/gossipConfig/tls_client_config";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct GossipConfig {
    tls_server_config: Option<ServerTls>,
    tls_client_config: Option<ClientTls>,
}

impl GossipConfig {
    pub fn apply(&self, context: &mut Context, manager: &mut Component, files: &mut Files) {
        let Some(server) = &self.tls_server_config else {
            if self.tls_client_config.is_some() {
                context.invalid(
                    SERVER,
                    "it is missing",
                    "set it, as each replica is also a server",
                );
            }
            return;
        };
        let client =
            self.tls_client_config.as_ref().map(|tls| tls.config(context, manager, CLIENT));
        let mut config =
            compact(json!({"tls_server_config": server.config(context, manager, SERVER)}));
        // Alertmanager needs the key even if it is empty.
        config["tls_client_config"] = client.unwrap_or_else(|| json!({}));
        let text = config::yaml(&config);
        // It reads this file only as it starts, so a change must roll the pods.
        manager.env.push(EnvVar {
            name: "GOSSIP_CONFIG_HASH".to_owned(),
            value: Some(portwarden_model::hash::hex_prefix(&text, 16)),
            value_from: None,
        });
        manager.flags.push("cluster.tls-config", files.add("gossip.yaml", text));
    }
}
