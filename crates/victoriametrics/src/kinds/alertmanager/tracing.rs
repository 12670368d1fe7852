//! Where Alertmanager sends its traces.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::tls::ClientTls;
use crate::{
    component::Component,
    config::{Text, compact},
    context::Context,
};

const FIELD: &str = "/spec/tracingConfig";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Tracing {
    endpoint: String,
    client_type: String,
    sampling_fraction: Text,
    insecure: bool,
    tls_config: Option<ClientTls>,
    headers: BTreeMap<String, String>,
    compression: String,
    timeout: String,
}

impl Tracing {
    /// The value of the config's `tracing`, unless no field is set.
    pub fn config(&self, context: &mut Context, manager: &mut Component) -> Option<Value> {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let written = &self.sampling_fraction.0;
        let fraction = written.parse::<f64>().ok().filter(|fraction| fraction.is_finite());
        if fraction.is_none() && !written.is_empty() {
            let field = format!("{FIELD}/sampling_fraction");
            context.invalid(field, "it is not a number", "write one such as \"0.1\"");
        }
        // Alertmanager's status page hides `secrets`, but not `values`.
        let header = |(name, value): (&String, _)| (name.clone(), json!({"secrets": [value]}));
        let tls = self.tls_config.as_ref();
        let config = compact(json!({
            "endpoint": given(&self.endpoint),
            "client_type": given(&self.client_type),
            "sampling_fraction": fraction,
            "insecure": self.insecure.then_some(true),
            "tls_config": tls.map(|tls| tls.config(context, manager, &format!("{FIELD}/tls_config"))),
            "headers": self.headers.iter().map(header).collect::<Map<_, _>>(),
            "compression": given(&self.compression),
            "timeout": given(&self.timeout),
        }));
        if config == json!({}) {
            return None;
        }
        if self.endpoint.is_empty() {
            context.invalid(format!("{FIELD}/endpoint"), "it is missing", "write HOST:PORT");
        }
        Some(config)
    }
}
