//! A HostNetworkTemplate, and which nodes it selects.

use std::{
    collections::{BTreeMap, HashMap},
    net::IpAddr,
};

use portwarden_model::{ObjectRef, hash::hex_prefix};
use portwarden_rollout::Policy;
use portwarden_workload::{Undecodable, decode, drop_nulls};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Config, Refusal, Revision,
    config::{Setting, Want},
    refusal::Origin,
};

type Labels = BTreeMap<String, String>;

/// A HostNetworkTemplate.
#[derive(Clone, Debug)]
pub struct Template {
    /// While it is refused, every node keeps the version that it has, or stays without.
    pub(crate) content: Result<Content, Refusal>,
}

#[derive(Clone, Debug)]
pub(crate) struct Content {
    pub selector: Labels,
    pub revision: Revision,
    pub settings: Vec<Setting>,
    pub policy: Policy,
}

impl Template {
    /// `NAMESPACE/NAME`.
    pub fn name_of(object: &ObjectRef) -> String {
        format!("{}/{}", object.namespace.as_deref().unwrap_or("default"), object.name)
    }

    /// Reads the one called `NAMESPACE/NAME`.
    pub fn from_json(name: &str, json: &Value) -> Self {
        Self { content: Content::read(name, json) }
    }

    /// One that exists, and that is not ours to act on.
    pub fn foreign() -> Self {
        Self { content: Err(Refusal::new("its namespace is not watched")) }
    }

    /// Why no node can get it.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.content.as_ref().err()
    }
}

impl Content {
    fn read(name: &str, json: &Value) -> Result<Self, Refusal> {
        let at = |field: String| Origin { template: name.to_owned(), field };
        let mut spec =
            Some(json["spec"].clone()).filter(|spec| !spec.is_null()).unwrap_or(json!({}));
        // Go reads null as unset. In a selector, that would select more nodes than were meant.
        let selector = spec.get("nodeSelector").filter(|selector| !selector.is_null()).cloned();
        drop_nulls(&mut spec);
        if let Some(selector) = selector {
            spec["nodeSelector"] = selector;
        }
        let undecodable =
            |Undecodable { field, message }| at(format!("/spec{field}")).refusal(message);
        let mut config: Config = decode(&spec).map_err(undecodable)?;
        let selector = std::mem::take(&mut config.node_selector);
        // With the selector in it, a template that comes to select more nodes gets a canary among those.
        let hash = hex_prefix(json!([selector, config]).to_string(), 10);
        let revision = Revision { name: name.to_owned(), hash, config };

        let settings = revision.settings()?;

        let annotations = Labels::deserialize(&json["metadata"]["annotations"]).unwrap_or_default();
        let policy = Policy::parse(&annotations)
            .map_err(|error| at("/metadata/annotations".to_owned()).refusal(error.to_string()))?;
        Ok(Self { selector, revision, settings, policy })
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }

    /// The addresses that only one node may have. One on `lo` is anycast.
    pub fn addresses(&self) -> impl Iterator<Item = (IpAddr, &Origin)> {
        unique_addresses(&self.settings)
    }
}

pub(super) fn unique_addresses(settings: &[Setting]) -> impl Iterator<Item = (IpAddr, &Origin)> {
    settings.iter().filter_map(|setting| match &setting.want {
        Want::Address { link, cidr } if link != "lo" => Some((cidr.addr(), &setting.origin)),
        _ => None,
    })
}

/// Finds the templates of a node without trying each, as a cluster may have one for every node.
pub(crate) struct Selectors<'a> {
    /// Each template is under the rarest of its labels.
    by_label: HashMap<Option<(&'a String, &'a String)>, Vec<&'a Content>>,
}

impl<'a> Selectors<'a> {
    pub fn new(templates: impl Iterator<Item = &'a Template> + Clone) -> Self {
        let contents = templates.filter_map(|template| template.content.as_ref().ok());
        let mut counts = HashMap::<_, usize>::new();
        for label in contents.clone().flat_map(|content| &content.selector) {
            *counts.entry(label).or_default() += 1;
        }
        let mut by_label = HashMap::<_, Vec<_>>::new();
        for content in contents {
            let rarest = content.selector.iter().min_by_key(|label| counts.get(label));
            by_label.entry(rarest).or_default().push(content);
        }
        Self { by_label }
    }

    /// By name.
    pub fn selecting(&self, labels: &'a Labels) -> Vec<&'a Content> {
        let keys = labels.iter().map(Some).chain([None]);
        let candidates = keys.filter_map(|key| self.by_label.get(&key)).flatten().copied();
        let mut found: Vec<_> = candidates.filter(|content| content.selects(labels)).collect();
        found.sort_by_key(|content| &content.revision.name);
        found
    }
}
