//! What every step of rendering reads, and where it reports.

use std::collections::BTreeMap;

use kube::ResourceExt;
use portwarden_model::names::WORKLOAD_LABEL;
use serde_json::{Value, json};

use super::object::{Origins, RenderedObject};
use crate::{Fault, FaultKind, Mode, Observed, Workload, WorkloadSpec};

pub(super) struct Context<'a> {
    pub workload: &'a Workload,
    pub spec: &'a WorkloadSpec,
    pub observed: &'a Observed,
    pub name: String,
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
}

impl<'a> Context<'a> {
    pub fn new(workload: &'a Workload, observed: &'a Observed) -> Self {
        let name = workload.name_any();
        Self { workload, spec: &workload.spec, observed, name, faults: vec![], notes: vec![] }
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
        self.faults.push(Fault::new(FaultKind::Invalid, field, message, help));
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
