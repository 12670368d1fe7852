//! What every step of lowering reads, and where it reports.

use std::{cell::RefCell, collections::BTreeMap};

use portwarden_model::ObjectRef;
use portwarden_workload::{Contents, Fault, Input, InputKind, Mode, text_of};
use serde_json::Value;

use crate::{
    Observed, ParentKind, WARNING, Wanted,
    config::{Generated, SecretKey},
    names::upstream_labels,
    spec::{Labels, ResourceFields},
};

pub struct Context<'a> {
    pub kind: ParentKind,
    pub name: &'a str,
    pub namespace: &'a str,
    /// Absent when the manifest leaves it to `kubectl`.
    pub written_namespace: Option<&'a str>,
    pub resource: ResourceFields,
    pub cluster_domain: Option<String>,
    pub observed: &'a Observed,
    pub wanted: RefCell<Wanted>,
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
    /// The objects around the `Workload`s, each with the field behind it.
    pub objects: Vec<(Value, String)>,
    /// The Secrets among them, by name.
    pub generated: BTreeMap<String, Contents>,
    /// What became of the objects that it selects. A resource has at most one generated config.
    pub config: Generated,
}

impl<'a> Context<'a> {
    pub fn new(kind: ParentKind, json: &'a Value, observed: &'a Observed) -> Self {
        let written_namespace =
            json["metadata"]["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        Self {
            kind,
            name: text_of(&json["metadata"]["name"]),
            namespace: written_namespace.unwrap_or("default"),
            written_namespace,
            resource: ResourceFields::default(),
            cluster_domain: observed.defaults.get("VM_CLUSTERDOMAINNAME").map(str::to_owned),
            observed,
            wanted: RefCell::default(),
            faults: Vec::new(),
            notes: Vec::new(),
            objects: Vec::new(),
            generated: BTreeMap::new(),
            config: Generated::default(),
        }
    }

    pub fn invalid(&mut self, field: impl Into<String>, message: impl Into<String>, help: &str) {
        self.faults.push(Fault::invalid(field, message, help));
    }

    pub fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub fn warn(&mut self, warning: &str) {
        self.note(format!("{WARNING}{warning}"));
    }

    /// For a step that writes the namespace into an object.
    pub fn note_assumed_namespace(&mut self) {
        if self.written_namespace.is_none() {
            self.note("it has no namespace, so its objects work only in default".to_owned());
        }
    }

    /// `vmcluster-NAME` and the like: names what the programs of one resource share.
    pub fn group(&self) -> String {
        format!("{}-{}", self.kind.as_str().to_lowercase(), self.name)
    }

    /// The name of the objects of one of its programs.
    pub fn object_name(&self, app: &str) -> String {
        match (self.resource.use_legacy_naming, self.kind.parts()) {
            (false, _) => format!("{app}-{}", self.name),
            (true, []) => self.name.to_owned(),
            (true, _) => format!("{}-{app}", self.name),
        }
    }

    pub fn has_own_account(&self) -> bool {
        self.resource.service_account_name.is_empty()
    }

    pub fn account(&self) -> String {
        if self.has_own_account() {
            self.object_name(&self.kind.as_str().to_lowercase())
        } else {
            self.resource.service_account_name.clone()
        }
    }

    pub fn selector(&self, app: &str) -> Labels {
        upstream_labels(app, self.name)
    }

    /// `None` if it is unknown, and `Some(None)` if it does not exist.
    pub fn input(&self, input: &Input) -> Option<&'a Option<Contents>> {
        let lookup = input.within(self.namespace);
        let found = self.observed.config.inputs.get(&lookup);
        self.wanted.borrow_mut().inputs.insert(lookup);
        found
    }

    /// Like [`Self::input`], but knows the Secrets that were generated so far.
    #[expect(clippy::option_option, reason = "as in the renderer's `Observed::inputs`")]
    pub fn input_or_generated(&self, input: &Input) -> Option<Option<&Contents>> {
        let generated = self.generated.get(&input.name).filter(|_| input.kind == InputKind::Secret);
        generated.map(Some).or_else(|| self.input(input).map(Option::as_ref))
    }

    /// Like [`Self::text`], for the key of a ConfigMap that may be optional.
    pub fn optional_text(&mut self, key: &SecretKey, field: &str) -> Option<String> {
        let input = Input::config_map(&key.name);
        let is_absent = self.input(&input).is_some_and(|found| {
            found.as_ref().is_none_or(|contents| !contents.data.contains_key(&key.key))
        });
        if key.optional && is_absent { None } else { self.text(&input, &key.key, field) }
    }

    /// The text under `key` of a ConfigMap or Secret that `field` asks for. Its absence is a fault, or offline a note.
    pub fn text(&mut self, input: &Input, key: &str, field: &str) -> Option<String> {
        let Some(contents) = self.input(input) else {
            self.note(format!("{input} could not be looked up, so its key {key} is left out"));
            return None;
        };
        let value = contents.as_ref().and_then(|contents| contents.data.get(key));
        if value.is_none() {
            self.faults.push(Fault::missing(field, format_args!("key {key} of {input}")));
        }
        value.map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn running(&self, mode: Mode, name: &str) -> Option<&'a Value> {
        let reference = ObjectRef::new(mode.kind(), Some(self.namespace), name);
        let found = self.observed.controllers.get(&reference);
        self.wanted.borrow_mut().controllers.insert(reference);
        found?.as_ref()
    }
}
