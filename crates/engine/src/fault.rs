//! When two findings are the same.

use std::collections::{BTreeSet, HashMap};

use portwarden_model::{Finding, ObjectRef, Rule, Severity};

/// What a finding is about, whatever its words, its places and its severity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    rule: Rule,
    objects: BTreeSet<ObjectRef>,
    ports: BTreeSet<i64>,
    /// With no port to tell two faults apart, their messages must. Counts are left out, as scaling changes them.
    message: String,
}

impl Fault {
    /// `workload_of` names a running pod's workload, and leaves any other object as it is.
    pub(crate) fn of(finding: &Finding, workload_of: impl Fn(&ObjectRef) -> ObjectRef) -> Self {
        let objects = finding.locations.iter().map(|location| workload_of(&location.object));
        let message =
            finding.ports.is_empty().then(|| finding.message.replace(char::is_numeric, ""));
        Self {
            rule: finding.rule,
            // Whether a ConfigMap was read differs from one caller to the next.
            objects: objects.filter(|object| object.kind != "ConfigMap").collect(),
            ports: finding.ports.iter().copied().collect(),
            message: message.unwrap_or_default(),
        }
    }

    /// The objects involved, with each running pod's workload in its place.
    pub fn objects(&self) -> &BTreeSet<ObjectRef> {
        &self.objects
    }

    fn includes(&self, other: &Self) -> bool {
        (self.rule, &self.message) == (other.rule, &other.message)
            && self.ports.is_superset(&other.ports)
            && self.objects.is_superset(&other.objects)
    }
}

/// The faults that a cluster has before a change.
pub(crate) struct Existing {
    faults: Vec<(Fault, Severity)>,
    /// Positions in `faults`; under `None`, all.
    by_object: HashMap<Option<ObjectRef>, Vec<usize>>,
}

impl Existing {
    pub fn new(faults: Vec<(Fault, Severity)>) -> Self {
        let mut by_object = HashMap::<_, Vec<_>>::new();
        for (position, (fault, _)) in faults.iter().enumerate() {
            for object in fault.objects.iter().cloned().map(Some).chain([None]) {
                by_object.entry(object).or_default().push(position);
            }
        }
        Self { faults, by_object }
    }

    /// A part of an existing fault exists too, so that a partial repair passes. A more severe one does not.
    pub fn includes(&self, fault: &Fault, severity: Severity) -> bool {
        let positions = self.by_object.get(&fault.objects.first().cloned()).into_iter().flatten();
        let mut candidates = positions.filter_map(|position| self.faults.get(*position));
        candidates.any(|(old, worst)| *worst >= severity && old.includes(fault))
    }
}
