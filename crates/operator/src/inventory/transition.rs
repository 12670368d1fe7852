//! What the reconciler still calls in place of `Cluster::judge`.

use std::sync::MutexGuard;

use portwarden_check::{Facts, Index};
pub(crate) use portwarden_engine::describe;
use portwarden_engine::{Change, Cluster, Config, Expansion, IgnoreAnnotation, Known, Touched};
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, names::INPUTS_HASH_ANNOTATION};
use serde_json::Value;

use crate::context::Context;

pub(crate) struct Inventory<'a>(MutexGuard<'a, Cluster>);
pub(crate) struct Update<'a>(&'a mut Cluster);

impl Context {
    pub fn inventory(&self) -> Inventory<'_> {
        Inventory(self.cluster())
    }

    pub fn update_inventory(&self, update: impl FnOnce(&mut Update<'_>, &Config) -> Touched) {
        self.update_cluster(|cluster| update(&mut Update(cluster), &self.config()));
    }
}

impl Update<'_> {
    pub fn put(&mut self, json: &Value, _: &Config) -> Touched {
        self.0.put(json)
    }
}

impl Inventory<'_> {
    pub fn known(&self, object: &ObjectRef) -> Option<&Known> {
        self.0.known(object)
    }

    pub fn has_other_inputs(&self, object: &ObjectRef, json: &Value) -> bool {
        let hash = &json["spec"]["template"]["metadata"]["annotations"][INPUTS_HASH_ANNOTATION];
        self.known(object).is_some_and(|known| known.inputs_hash.as_deref() != hash.as_str())
    }

    pub fn brought_by_facts(
        &self,
        facts: &Facts,
        removed: &[ObjectRef],
        _: &Config,
    ) -> Vec<Finding> {
        let facts = Index::default().changes_in(facts, |_| true);
        self.0
            .judge(&Change::of_overlay(Expansion::default(), facts, &[], removed.to_vec()))
            .findings
    }

    pub fn as_reported(
        &self,
        mut findings: Vec<Finding>,
        own: &[Object],
        _: &Config,
    ) -> Vec<Finding> {
        findings.retain(|finding| {
            !own.iter().flat_map(IgnoreAnnotation::of).any(|ignore| ignore.covers(finding))
                && !self.0.is_ignored(finding, None)
        });
        for finding in &mut findings {
            self.0.name_resources(finding);
        }
        findings
    }
}

pub(crate) fn is_conflict(finding: &Finding) -> bool {
    finding.rule.is_conflict()
}
