//! Alertmanager's config: the user's, with the templates added to its list.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use portwarden_workload::{Input, items_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    component::{Component, Files},
    config::{self, SecretKey},
    context::Context,
    spec::or,
};

const FILE: &str = "alertmanager.yaml";
const DISCARD_ALL: &str = "route: {receiver: blackhole}\nreceivers: [{name: blackhole}]\n";

/// The mappings in which Alertmanager takes a bare `no` or `1.10` verbatim.
const TEXT_KEYS: [&str; 4] = ["match", "match_re", "details", "headers"];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Routing {
    config_secret: String,
    config_raw_yaml: String,
    templates: Vec<SecretKey>,
    select_all_by_default: bool,
    config_selector: Option<LabelSelector>,
    config_namespace_selector: Option<LabelSelector>,
}

impl Routing {
    pub fn apply(&self, context: &mut Context, manager: &mut Component, files: &mut Files) {
        let selectors = ("config", &self.config_selector, &self.config_namespace_selector);
        manager.generate(context, files, |parent, observed| {
            config::refuse_selected(parent, selectors, self.select_all_by_default, observed)
        });

        let templates = self.add_templates(context, files);
        let (text, field) = self.source(context, files);
        files.holds_credentials =
            !self.config_secret.is_empty() || !self.config_raw_yaml.is_empty();
        match with_templates(text, templates) {
            Ok(text) => manager.flags.push("config.file", files.add(FILE, text)),
            Err(why) => context.invalid(
                field,
                format!("the config {why}"),
                "try it with `amtool check-config`",
            ),
        }
    }

    /// The config's text, and the field that gives it.
    fn source(&self, context: &mut Context, files: &Files) -> (String, &'static str) {
        const FIELD: &str = "/spec/configSecret";
        if self.config_secret.is_empty() {
            return (or(&self.config_raw_yaml, DISCARD_ALL).to_owned(), "/spec/configRawYaml");
        }
        if self.config_secret == files.secret {
            context.invalid(FIELD, "the generated Secret has this name", "choose another");
        }
        if !self.config_raw_yaml.is_empty() {
            context.note("configRawYaml is not used, as configSecret is set".to_owned());
        }
        let text = context.text(&Input::secret(&self.config_secret), FILE, FIELD);
        (text.unwrap_or_else(|| DISCARD_ALL.to_owned()), FIELD)
    }

    /// Copies the templates beside the config, so that a change to one is loaded and confirmed like any other.
    fn add_templates(&self, context: &mut Context, files: &mut Files) -> Vec<String> {
        let paths = self.templates.iter().enumerate().filter_map(|(index, template)| {
            let text = context.optional_text(template, &format!("/spec/templates/{index}"))?;
            Some(files.add(&format!("template-{index}.tmpl"), text))
        });
        paths.collect()
    }
}

fn with_templates(text: String, paths: Vec<String>) -> Result<String, String> {
    let mut config = config::parse_yaml(&text, &TEXT_KEYS)?;
    if !config["route"].is_object() {
        return Err("has no `route`".to_owned());
    }
    if paths.is_empty() {
        return Ok(text);
    }
    let own = items_of(&config["templates"]).cloned();
    config["templates"] = own.chain(paths.into_iter().map(Value::from)).collect();
    Ok(config::yaml(&config))
}
