//! Runs the rules on a change, against the inventory.

use std::collections::BTreeSet;

use portwarden_check::Facts;
use portwarden_engine::{Config, IgnoreAnnotation, Repair, expand, repair};
use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Rule};
use serde_json::Value;

use super::Inventory;

impl Inventory {
    /// The findings that storing `json` would add.
    pub fn brought_by(&self, json: &Value, config: &Config) -> Vec<Finding> {
        if json["kind"] != "ConfigMap" {
            return self.judge(&[json], None, config);
        }
        let object = Object::from_json(json);
        let readers = self.documents.readers_of(object.reference());
        self.judge(&readers.iter().collect::<Vec<_>>(), Some(&object), config)
    }

    fn judge(&self, subjects: &[&Value], edited: Option<&Object>, config: &Config) -> Vec<Finding> {
        let mut objects = Vec::new();
        for json in subjects {
            let mut config_maps = self.documents.config_maps_of(json);
            config_maps.retain(|known| {
                edited.is_none_or(|edited| edited.reference() != known.reference())
            });
            config_maps.extend(edited.cloned());
            objects.push(Object::from_json(
                self.as_admitted(json, &config_maps, config).as_ref().unwrap_or(json),
            ));
            objects.extend(config_maps);
        }
        // A resource of ours speaks for the objects rendered from it, which it may be about to replace.
        let is_subject =
            |source: &ObjectRef| objects.iter().any(|object| object.reference() == source);
        let replaced: Vec<_> =
            objects.iter().flat_map(|it| self.rendered.of(it.reference())).cloned().collect();
        let own = objects
            .iter()
            .filter(|object| !self.source_of(object.reference()).is_some_and(is_subject));
        let expansion = expand(own, &self.assumptions);
        let facts = Facts::gather(&expansion.objects, &config.settings);
        let findings =
            expansion.attribute(self.index.brought_by(&facts, &replaced, &config.settings));
        self.as_reported(findings, &objects, config)
    }

    /// The findings that `facts` would add, once the objects in `removed` are gone. [`Self::as_reported`] must follow.
    pub fn brought_by_facts(
        &self,
        facts: &Facts,
        removed: &[ObjectRef],
        config: &Config,
    ) -> Vec<Finding> {
        self.index.brought_by(facts, removed, &config.settings)
    }

    /// The conflicts in which `object` stands now, less those that are ignored.
    pub fn conflicts_of(&self, object: &ObjectRef, config: &Config) -> Vec<Finding> {
        let mut findings = self.index.findings_about(object, &config.settings);
        findings.retain(|finding| {
            is_conflict(finding) && !self.as_reported(vec![finding.clone()], &[], config).is_empty()
        });
        findings
    }

    /// Drops what is ignored, and names our resources in place of the objects rendered from them.
    ///
    /// The annotations of `incoming` objects count in place of those that are stored.
    pub fn as_reported(
        &self,
        mut findings: Vec<Finding>,
        incoming: &[Object],
        config: &Config,
    ) -> Vec<Finding> {
        findings.retain_mut(|finding| {
            let others = finding
                .locations
                .iter()
                .filter(|place| incoming.iter().all(|new| *new.reference() != place.object));
            let mut stored = others
                .filter_map(|place| self.known.get(&place.object))
                .flat_map(|known| &known.ignores);
            let ignored = stored.any(|ignore| ignore.covers(finding));
            for place in &mut finding.locations {
                if let Some(source) = self.source_of(&place.object) {
                    place.object = source.clone();
                }
            }
            let mut annotated = incoming.iter().flat_map(IgnoreAnnotation::of);
            !(ignored || annotated.any(|ignore| ignore.covers(finding)) || config.silences(finding))
        });
        findings
    }

    /// A pod with its certain faults repaired, if it has any.
    pub fn repaired(&self, pod: &Value, config: &Config) -> Option<Repair> {
        self.repair_with(pod, &self.documents.config_maps_of(pod), config)
    }

    /// An object as its pods will be admitted, if they will be repaired.
    pub(super) fn as_admitted(
        &self,
        json: &Value,
        config_maps: &[Object],
        config: &Config,
    ) -> Option<Value> {
        let repair =
            self.is_up_for_repair(json).then(|| self.repair_with(json, config_maps, config));
        repair?.map(|repair| repair.json)
    }

    /// Whether its pods would be repaired if no Service stood in the way.
    pub(super) fn may_be_repaired(&self, json: &Value, config: &Config) -> bool {
        self.is_up_for_repair(json)
            && repair(json, &self.documents.config_maps_of(json), config, |_| BTreeSet::new())
                .is_some()
    }

    fn is_up_for_repair(&self, json: &Value) -> bool {
        let namespace = json["metadata"]["namespace"].as_str();
        json["kind"] != "Pod" && namespace.is_some_and(|it| self.policy(it).repair)
    }

    fn repair_with(&self, json: &Value, config_maps: &[Object], config: &Config) -> Option<Repair> {
        repair(json, config_maps, config, |facts| self.index.targeted_by_number(facts))
    }

    fn source_of(&self, object: &ObjectRef) -> Option<&ObjectRef> {
        self.known.get(object)?.source.as_ref()
    }
}

/// Whether a finding is about a port that somebody else holds.
pub(crate) fn is_conflict(finding: &Finding) -> bool {
    matches!(
        finding.rule,
        Rule::HostPortConflict
            | Rule::HostPortInUse
            | Rule::NodePortConflict
            | Rule::ReservedHostPort
    )
}

/// A finding on one line, with every owner named; or, for an `audience`, only those in that namespace.
pub(crate) fn describe(finding: &Finding, audience: Option<&str>) -> String {
    let objects: BTreeSet<_> = finding.locations.iter().map(|location| &location.object).collect();
    let (hidden, visible): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| {
        audience.zip(object.namespace.as_deref()).is_some_and(|(own, its)| own != its)
    });
    if !hidden.is_empty() {
        // The message and the labels may name the holder anywhere, so none of them is used.
        let visible: Vec<_> = visible.iter().map(ToString::to_string).collect();
        let ports: Vec<_> = finding.ports.iter().map(ToString::to_string).collect();
        return format!(
            "{} and an object in another namespace are at odds over port {} \
            (help: use another port, or have an administrator run `portwarden ports --cluster --port {}`)",
            visible.join(", "),
            ports.join(", "),
            ports.join(" --port ")
        );
    }
    let places =
        finding.locations.iter().map(|location| format!("{}: {}", location.object, location.label));
    let mut line = format!("{} ({})", finding.message, places.collect::<Vec<_>>().join("; "));
    if !finding.help.is_empty() {
        line.extend([" (help: ", &finding.help, ")"]);
    }
    line.replace(char::is_control, " ")
}
