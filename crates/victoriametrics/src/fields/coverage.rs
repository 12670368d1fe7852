//! Sets each supported field of each kind that runs programs, and checks that the output changes.
//!
//! The files in `coverage` have the specs to start from (`bases`), what those may select or send to (`surroundings`),
//! the `keys` of every ConfigMap and Secret, and `samples` for the fields that cannot take just any value.

use std::sync::Arc;

use portwarden_manifest::Document;
use portwarden_workload::Contents;
use serde_json::{Value, json};

use super::Place;
use crate::{Defaults, Observed, ParentKind, config::Child, kinds::spec_schema};

/// Types whose own fields are tested where they are defined.
const TESTED_ELSEWHERE: &[&str] = &["SecretKey", "RelabelConfig"];

/// Types with one value, which says nothing new.
const CONSTANTS: &[&str] = &["ClaimKind", "ClaimVersion"];

const FIXTURES: [&str; 4] = [
    include_str!("coverage/alert_and_auth.yaml"),
    include_str!("coverage/alertmanager.yaml"),
    include_str!("coverage/programs.yaml"),
    include_str!("coverage/scrapes.yaml"),
];

/// Joins mappings by key, and lists end to end.
fn add(all: &mut Value, more: Value) {
    match (all, more) {
        (Value::Array(all), Value::Array(more)) => all.extend(more),
        (all @ Value::Object(_), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| add(&mut all[key], value));
        }
        (all, more) => *all = more,
    }
}

struct Trial {
    fixture: Value,
    observed: Observed,
}

impl Trial {
    fn new() -> Self {
        let mut fixture = Value::Null;
        for text in FIXTURES {
            add(&mut fixture, Document::parse(text).unwrap().root().to_json());
        }
        let objects = fixture["surroundings"].as_array().unwrap();
        let mut observed = Observed::default();
        observed.config.children =
            objects.iter().filter_map(Child::from_json).map(Arc::new).collect();
        let kind =
            |json: &Value| ParentKind::of(json["apiVersion"].as_str()?, json["kind"].as_str()?);
        let backends = objects
            .iter()
            .filter_map(|json| Some(kind(json)?.backends(json, &Defaults::default())));
        observed.set_backends(backends.flatten().collect());
        Self { fixture, observed }
    }

    /// `None` if it is refused. Every ConfigMap and Secret exists, with the fixture's keys.
    fn output(&mut self, kind: ParentKind, spec: &Value) -> Option<String> {
        let json = json!({"metadata": {"name": "a", "namespace": "ns"}, "spec": spec});
        let (outcome, wanted) = kind.render(&json, &self.observed);
        let inputs = &mut self.observed.config.inputs;
        if wanted.inputs.iter().all(|lookup| inputs.contains_key(lookup)) {
            let bundle = outcome.ok()?;
            let objects: Vec<_> = bundle.all_objects().map(|object| &object.json).collect();
            return Some(format!("{} {:?} {:?}", json!(objects), bundle.notes, bundle.verdicts));
        }
        let keys = self.fixture["keys"].as_object().unwrap().iter();
        let data = keys.map(|(key, text)| (key.clone(), text.as_str().unwrap().into())).collect();
        let contents = Contents { uid: None, data };
        inputs.extend(wanted.inputs.into_iter().map(|lookup| (lookup, Some(contents.clone()))));
        self.output(kind, spec)
    }

    fn samples(&self, name: &str, place: Place) -> Vec<Value> {
        let known =
            [name, place.name.rsplit('.').next().unwrap()].map(|key| &self.fixture["samples"][key]);
        let mut samples: Vec<_> =
            known.iter().filter_map(|samples| samples.as_array()).flatten().cloned().collect();
        samples.extend(place.schema["enum"].as_array().into_iter().flatten().cloned());
        let type_ = place.schema["type"].to_string();
        match place.item() {
            Some(item) => {
                samples.extend(self.samples("", item).into_iter().map(|item| json!([item])));
            }
            None if type_.contains("boolean") => samples.extend([json!(true), json!(false)]),
            None if type_.contains("integer") => samples.push(json!(3)),
            None if type_.contains("object") => samples.push(json!({"sample": "7"})),
            None => samples.extend([json!("sample"), json!("7s"), json!(7)]),
        }
        samples
    }

    /// Whether some value of the field at `path` is accepted, and gives another output than leaving it out.
    fn has_effect(&mut self, kind: ParentKind, path: &[&str], place: Place) -> bool {
        let samples = self.samples(path.last().unwrap(), place);
        let bases = self.fixture["bases"][kind.as_str()].as_array().unwrap().clone();
        bases.into_iter().any(|mut spec| {
            *slot(&mut spec, path) = Value::Null;
            let without = self.output(kind, &spec);
            samples.iter().any(|sample| {
                *slot(&mut spec, path) = sample.clone();
                self.output(kind, &spec).is_some_and(|with| Some(with) != without)
            })
        })
    }

    fn find_unused<'a>(
        &mut self,
        kind: ParentKind,
        path: &mut Vec<&'a str>,
        place: Place<'a>,
        unused: &mut Vec<String>,
    ) {
        let inner = place.item().unwrap_or(place);
        if inner.fields().is_empty() || TESTED_ELSEWHERE.contains(&inner.name) {
            if !CONSTANTS.contains(&inner.name) && !self.has_effect(kind, path, place) {
                unused.push(format!("{}.{}", kind.as_str(), path.join(".")));
            }
            return;
        }
        let depth = path.len();
        for (name, field) in inner.fields() {
            path.extend(place.item().map(|_| "0").into_iter().chain([name]));
            self.find_unused(kind, path, field, unused);
            path.truncate(depth);
        }
    }
}

fn slot<'a>(spec: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(spec, |value, step| {
        if *step != "0" {
            return &mut value[*step];
        }
        if value.is_null() {
            *value = json!([{}]);
        }
        &mut value[0]
    })
}

#[test]
fn every_supported_field_changes_the_output() {
    let (mut trial, mut unused) = (Trial::new(), Vec::new());
    for kind in ParentKind::ALL {
        trial.find_unused(
            *kind,
            &mut Vec::new(),
            Place::of(spec_schema(*kind).as_value()),
            &mut unused,
        );
    }
    assert!(unused.is_empty(), "no value of these changes anything:\n{}", unused.join("\n"));
}
