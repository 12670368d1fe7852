//! Scrape classes: defaults that an agent offers to its scrape objects.

mod inherit;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    agent::{refuse_variables, shared_steps},
    spec::AttachMetadata,
};
use crate::config::{
    RelabelConfig,
    client::Client,
    field::{Field, Result, bail},
    scope::Scope,
};

/// Defaults for the scrape objects that name it.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ScrapeClass {
    /// What `scrapeClass` calls it.
    name: String,
    /// Applies it to the objects that name no class.
    default: bool,
    /// Further metadata for relabeling.
    attach_metadata: AttachMetadata,
    /// Relabels the targets, before the object's own steps.
    relabel_configs: Vec<RelabelConfig>,
    /// Relabels the scraped series, before the object's own steps.
    metric_relabel_configs: Vec<RelabelConfig>,
    #[serde(flatten)]
    client: Client,
}

/// A [`ScrapeClass`] that has been checked.
pub(super) struct Class<'a> {
    name: &'a str,
    client: &'a Client,
    pub attach_metadata: &'a AttachMetadata,
    pub target_steps: Vec<Value>,
    pub series_steps: Vec<Value>,
}

/// All the classes of one agent.
#[derive(Default)]
pub(in crate::config) struct Classes<'a> {
    by_name: BTreeMap<&'a str, Class<'a>>,
    default: Option<&'a str>,
}

impl<'a> Classes<'a> {
    pub(super) fn new(specs: &'a [ScrapeClass], scope: &Scope) -> Result<Self> {
        let mut classes = Self::default();
        for (spec, field) in Field::spec().each("scrapeClasses", specs) {
            for (place, file) in inherit::files(&spec.client) {
                refuse_variables(&json!(file), &field.at(place))?;
            }
            let steps = |rules, name| shared_steps(rules, scope.version, &field.at(name));
            let class = Class {
                name: &spec.name,
                client: &spec.client,
                attach_metadata: &spec.attach_metadata,
                target_steps: steps(&spec.relabel_configs, "relabelConfigs")?,
                series_steps: steps(&spec.metric_relabel_configs, "metricRelabelConfigs")?,
            };
            if spec.name.is_empty() || classes.by_name.insert(&spec.name, class).is_some() {
                bail!(field.at("name"), "is empty or taken", "give each class its own name");
            }
            if spec.default && classes.default.replace(&spec.name).is_some() {
                bail!(field.at("default"), "is set on a second class", "keep one default");
            }
        }
        Ok(classes)
    }

    /// The class of an object that asks for `name`.
    pub(super) fn find(&self, name: Option<&str>) -> Result<Option<&Class<'a>>> {
        let Some(name) = name.or(self.default) else { return Ok(None) };
        self.by_name.get(name).map(Some).ok_or_else(|| {
            let help = "add it to the agent's `scrapeClasses`, or remove this field";
            Field::spec().at("scrapeClass").fault("is not a class of the agent", help)
        })
    }
}

impl Class<'_> {
    /// The keys of a job that authenticates with `own`, and with this class where that leaves something out.
    pub fn authenticate(&self, own: &Client, scope: &mut Scope, field: &Field) -> Result<Value> {
        if *self.client == Client::default() {
            return own.build(scope, field);
        }
        let client = inherit::client(own, self.client);
        for (place, file) in inherit::granted_files(own, &client) {
            scope.grant(file, &field.at(place));
        }
        client.build(scope, field).map_err(|mut fault| {
            fault.message = format!("{}, with the scrape class {}", fault.message, self.name);
            fault
        })
    }
}
