//! What every step of rendering reads, and where it reports.

use std::collections::BTreeMap;

use kube::ResourceExt;
use portwarden_model::{ListenAddress, names::WORKLOAD_LABEL};
use serde_json::{Value, json};

use super::object::{Origins, RenderedObject};
use crate::{Fault, Listener, Mode, Observed, Workload, WorkloadSpec};

/// A listener, with its address looked up.
pub(super) struct Resolved {
    pub spec: Listener,
    /// Absent when it is faulty, or kept in a ConfigMap that could not be looked up.
    pub address: Option<ListenAddress>,
    /// The listener's place in the `Workload`.
    pub field: String,
    /// The place that decided its address.
    pub address_field: String,
}

pub(super) struct Context<'a> {
    pub workload: &'a Workload,
    pub spec: &'a WorkloadSpec,
    pub observed: &'a Observed,
    /// The enabled listeners, then the reloader's, once they are resolved.
    pub listeners: &'a [Resolved],
    pub name: String,
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
}

impl<'a> Context<'a> {
    pub fn new(workload: &'a Workload, observed: &'a Observed) -> Self {
        let (spec, name) = (&workload.spec, workload.name_any());
        Self { workload, spec, observed, listeners: &[], name, faults: vec![], notes: vec![] }
    }

    pub fn host_network(&self) -> bool {
        self.spec.template.spec.as_ref().is_some_and(|pod| pod.host_network == Some(true))
    }

    /// How many ordinals there are, if the pods have any.
    pub fn ordinals(&self) -> Option<usize> {
        (self.spec.mode == Mode::StatefulSet).then(|| self.spec.replicas.try_into().unwrap_or(0))
    }

    pub fn invalid(
        &mut self,
        field: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.faults.push(Fault::invalid(field, message, help));
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// The labels that select this `Workload`'s pods.
    pub fn selector(&self) -> BTreeMap<String, String> {
        let given = self.spec.lowering.selector.clone();
        if given.is_empty() {
            [(WORKLOAD_LABEL.to_owned(), self.name.clone())].into()
        } else {
            given
        }
    }

    /// Completes `json` with the namespace and our labels. Nulls and empty metadata stand for absent fields.
    pub fn object(&self, mut json: Value, origins: Origins) -> RenderedObject {
        json["metadata"]["namespace"] = json!(self.workload.metadata.namespace);
        for (key, value) in &self.spec.lowering.selector {
            json["metadata"]["labels"][key] = json!(value);
        }
        RenderedObject::beside(&self.name, json, origins.0)
    }
}
