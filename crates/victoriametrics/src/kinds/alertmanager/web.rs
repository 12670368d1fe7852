//! TLS and headers on Alertmanager's web port.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::tls::ServerTls;
use crate::{
    component::{Component, Files, Tls},
    config::{self, compact},
    context::Context,
};

const TLS_FIELD: &str = "/spec/webConfig/tls_server_config";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct WebConfig {
    tls_server_config: Option<ServerTls>,
    http_server_config: Option<Http>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
struct Http {
    http2: Option<bool>,
    headers: BTreeMap<String, String>,
}

impl WebConfig {
    pub fn apply(&self, context: &mut Context, manager: &mut Component, files: &mut Files) {
        let config = compact(json!({
            "tls_server_config": self.tls_server_config.as_ref().map(|tls| serve_tls(tls, context, manager)),
            "http_server_config": compact(json!(self.http_server_config)),
        }));
        if config != json!({}) {
            manager.flags.push("web.config.file", files.add("web.yaml", config::yaml(&config)));
        }
    }
}

fn serve_tls(tls: &ServerTls, context: &mut Context, manager: &mut Component) -> Value {
    manager.tls = if tls.is_mutual() { Tls::Mutual } else { Tls::On };
    if tls.is_mutual() && !manager.reloader.extra_args.contains_key("reload.tlsCertFile") {
        context.warn("no config can be reloaded until configReloaderExtraArgs has reload.tlsCertFile and reload.tlsKeyFile");
    }
    tls.config(context, manager, TLS_FIELD)
}
