//! What every step of the lowering reads, and where it reports.

use std::mem;

use portwarden_model::Finding;
use serde_json::{Value as Json, json};

use super::{Labels, Options, Refused, tls::Certificate};
use crate::{merged::Merged, rules::invalid_chart_value, values::Value};

pub(super) const NAME_LABEL: &str = "app.kubernetes.io/name";
pub(super) const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
pub(super) const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

pub(crate) struct Context<'a> {
    pub merged: &'a Merged<'a>,
    pub values: &'a Value<'a>,
    pub options: Options<'a>,
    /// Of the StatefulSet.
    pub name: String,
    pub labels: Labels,
    pub selector: Labels,
    /// The files that the broker rereads by itself.
    pub mounts: Vec<Mount>,
    pub certificates: Vec<Certificate>,
    /// Those of the broker's container.
    pub variables: Vec<Json>,
    pub refusals: Vec<Finding>,
    pub is_templated: bool,
    pub notes: Vec<String>,
}

/// A volume of the broker's container.
#[derive(PartialEq)]
pub(crate) struct Mount {
    pub name: String,
    pub path: String,
    pub source: Json,
}

impl Mount {
    /// The Secret, if all of one is mounted.
    pub fn secret(&self) -> Option<String> {
        self.source["secret"]["secretName"].as_str().map(str::to_owned)
    }
}

impl<'a> Context<'a> {
    pub fn new(merged: &'a Merged<'a>, options: Options<'a>) -> Self {
        let (values, app) = (&merged.values, merged.app_name());
        let identity = |component: String| {
            let own = [app.clone(), merged.release.name.clone(), component];
            let keys = [NAME_LABEL, INSTANCE_LABEL, COMPONENT_LABEL].map(str::to_owned);
            keys.into_iter().zip(own).collect::<Labels>()
        };
        let mut labels = identity(app.clone());
        labels.extend(values.get("commonLabels").labels());
        // A selector cannot change.
        let selector = options.running.selector().unwrap_or_else(|| {
            let stem: String = app.chars().take(51).collect();
            let mut selector = identity(format!("{}-statefulset", stem.trim_end_matches('-')));
            selector.extend(values.at("statefulset.additionalSelectorLabels").labels());
            selector
        });
        Self {
            merged,
            values,
            options,
            name: merged.full_name(),
            labels,
            selector,
            mounts: Vec::new(),
            certificates: Vec::new(),
            variables: Vec::new(),
            refusals: Vec::new(),
            is_templated: false,
            notes: Vec::new(),
        }
    }

    pub fn refuse(&mut self, value: &Value, why: &str, help: &str) {
        let what = if value.path.is_empty() { "the values" } else { &value.path };
        let message = format!("{what} cannot be used: {why}");
        let refusal = self.merged.error(invalid_chart_value::RULE, value, "", message).help(help);
        self.is_templated |= value.is_placeholder();
        if !self.refusals.contains(&refusal) {
            self.refusals.push(refusal);
        }
    }

    /// Fails with all that has been refused so far.
    pub fn passed(&mut self) -> Result<(), Refused> {
        if self.refusals.is_empty() {
            return Ok(());
        }
        Err(Refused { findings: mem::take(&mut self.refusals), is_templated: self.is_templated })
    }

    pub fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn mount(&mut self, mount: Mount) {
        if !self.mounts.contains(&mount) {
            self.mounts.push(mount);
        }
    }

    pub fn replicas(&self) -> u32 {
        self.merged.replicas().try_into().unwrap_or(u32::MAX)
    }

    /// For the few places that cannot leave it to the pod.
    pub fn namespace(&mut self) -> &'a str {
        self.merged.release.namespace.as_deref().unwrap_or_else(|| {
            self.note(
                "the input names no namespace, so certificates and bindings are for `default`",
            );
            "default"
        })
    }

    /// The type and metadata of an object.
    pub fn object(&self, api_version: &str, kind: &str, name: &str) -> Json {
        let namespace = &self.merged.release.namespace;
        let metadata = json!({"name": name, "namespace": namespace, "labels": self.labels});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }
}
