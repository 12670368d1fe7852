//! Alertmanager's config: the user's, with the templates, the tracing and the selected configs added.

use portwarden_workload::{Input, items_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tracing::Tracing;
use crate::{
    component::{Component, Files},
    config::{self, BaseConfig, ROUTING_FILE, RoutingSettings, SecretKey},
    context::Context,
    spec::{flattened, or},
};

const BLACKHOLE: &str = "blackhole";
const DISCARD_ALL: &str = "route: {receiver: blackhole}\nreceivers: [{name: blackhole}]\n";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Routing {
    config_secret: String,
    config_raw_yaml: String,
    templates: Vec<SecretKey>,
    tracing_config: Option<Tracing>,
    #[serde(flatten, deserialize_with = "flattened")]
    settings: RoutingSettings,
}

impl Routing {
    pub fn apply(&self, context: &mut Context, manager: &mut Component, files: &mut Files) {
        let templates = self.add_templates(context, files);
        let tracing =
            self.tracing_config.as_ref().and_then(|tracing| tracing.config(context, manager));
        let (source, field) = self.source(context, files);
        let is_placeholder = source.is_none();
        let holds_credentials = !self.config_secret.is_empty()
            || !self.config_raw_yaml.is_empty()
            || tracing.as_ref().is_some_and(|tracing| tracing.get("headers").is_some());
        let text =
            self.complete(source.unwrap_or_else(|| DISCARD_ALL.to_owned()), templates, tracing);
        let text = text.unwrap_or_else(|why| {
            context.invalid(
                field,
                format!("the config {why}"),
                "try it with `amtool check-config`",
            );
            DISCARD_ALL.to_owned()
        });
        let base = BaseConfig { text: &text, field, is_placeholder, holds_credentials };
        manager.generate(context, files, |parent, observed| {
            config::routing_config(parent, &self.settings, base, observed)
        });
        manager.flags.push("config.file", format!("{}/{ROUTING_FILE}", files.directory));
    }

    /// The config's text, if it is known, and the field that gives it.
    fn source(&self, context: &mut Context, files: &Files) -> (Option<String>, &'static str) {
        const FIELD: &str = "/spec/configSecret";
        if self.config_secret.is_empty() {
            return (
                Some(or(&self.config_raw_yaml, DISCARD_ALL).to_owned()),
                "/spec/configRawYaml",
            );
        }
        if self.config_secret == files.secret {
            context.invalid(FIELD, "the generated Secret has this name", "choose another");
        }
        if !self.config_raw_yaml.is_empty() {
            context.note("configRawYaml is not used, as configSecret is set".to_owned());
        }
        (context.text(&Input::secret(&self.config_secret), ROUTING_FILE, FIELD), FIELD)
    }

    /// Copies the templates beside the config, so that a change to one is loaded and confirmed like any other.
    fn add_templates(&self, context: &mut Context, files: &mut Files) -> Vec<String> {
        let paths = self.templates.iter().enumerate().filter_map(|(index, template)| {
            let text = context.optional_text(template, &format!("/spec/templates/{index}"))?;
            Some(files.add(&format!("template-{index}.tmpl"), text))
        });
        paths.collect()
    }

    /// Adds what the spec's other fields give. With nothing to add, the text stays as it is.
    fn complete(
        &self,
        text: String,
        templates: Vec<String>,
        tracing: Option<Value>,
    ) -> Result<String, String> {
        let mut config = config::parse_routing(&text)?;
        let has_route = config["route"].is_object();
        if has_route && templates.is_empty() && tracing.is_none() {
            return Ok(text);
        }
        if !has_route {
            // As upstream, a config that is added to may consist of `global` alone.
            let is_added_to =
                self.settings.selects() || !self.templates.is_empty() || tracing.is_some();
            if !is_added_to
                || !config["route"].is_null()
                || !(config.is_object() || config.is_null())
            {
                return Err("has no `route`".to_owned());
            }
            discard_by_default(&mut config);
        }
        if !templates.is_empty() {
            let own = items_of(&config["templates"]).cloned();
            config["templates"] = own.chain(templates.into_iter().map(Value::from)).collect();
        }
        if let Some(tracing) = tracing {
            config["tracing"] = tracing;
        }
        Ok(config::yaml(&config))
    }
}

fn discard_by_default(config: &mut Value) {
    config["route"] = json!({"receiver": BLACKHOLE});
    let blackhole = json!({"name": BLACKHOLE});
    match &mut config["receivers"] {
        Value::Array(all) if all.iter().all(|receiver| receiver["name"] != BLACKHOLE) => {
            all.push(blackhole);
        }
        none @ Value::Null => *none = json!([blackhole]),
        _ => {}
    }
}
