//! Decides what a change brings to a cluster. `check`, the webhook and the reconciler all ask here.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use portwarden_check::{Topic, dedup};
use portwarden_model::{Finding, ObjectRef, Rule, Severity};

use crate::{
    change::{Change, Origin},
    cluster::Cluster,
    fault::{Existing, Fault},
    hooks,
    touched::Dependencies,
    verdict::Verdict,
};

impl Cluster {
    /// The findings that exist after a change and not before it, so that an old fault never blocks an image bump.
    ///
    /// For files, the old faults of their objects follow as warnings.
    pub fn judge(&self, change: &Change) -> Verdict {
        let found = if self.index.is_empty() {
            change.facts.findings(&self.config.settings)
        } else {
            self.compare(change)
        };
        let mut findings = change.expansion.attribute(found);
        match &change.origin {
            Origin::Files { alone } => {
                for finding in &mut findings {
                    hooks::excuse(finding, alone, &change.written);
                }
                let dependencies = Dependencies::default();
                return Verdict { findings, is_one_at_a_time: false, dependencies };
            }
            Origin::Resource { node_ports_only: true, .. } => findings.retain(|finding| {
                matches!(finding.rule, Rule::NodePortConflict | Rule::NodePortRange)
            }),
            _ => {}
        }
        findings.retain(|finding| !self.is_ignored(finding, Some(change)));
        let dependencies = self.dependencies(&findings, change);
        for finding in &mut findings {
            self.name_resources(finding);
        }
        // The cluster may lag behind the stored object, or not hold its kind at all.
        if let Origin::Request { stored: Some(stored) } = &change.origin
            && !findings.is_empty()
        {
            let existing = self.existing(&self.judge(&self.change_to(stored, None)).findings);
            findings.retain(|finding| !existing.includes(&self.fault(finding), finding.severity));
        }
        let is_one_at_a_time = matches!(change.origin, Origin::Request { .. });
        Verdict { findings, is_one_at_a_time, dependencies }
    }

    /// The conflicts that an object is in now, less those that are ignored.
    pub fn conflicts_of(&self, object: &ObjectRef) -> Vec<(Fault, Finding)> {
        if !self.index.holds_ports(object) {
            return Vec::new();
        }
        let mut findings = self.index.findings_about(object, &self.config.settings);
        findings.retain(|finding| {
            finding.rule.is_conflict()
                && !self.is_with_own_claim(finding, None)
                && !self.is_ignored(finding, None)
        });
        let findings = self.one_for_each_rival(findings);
        findings.into_iter().map(|finding| (self.fault(&finding), finding)).collect()
    }

    fn compare(&self, change: &Change) -> Vec<Finding> {
        let is_written = |object: &ObjectRef| change.written.contains(object);
        // Files come with the facts of the whole cluster.
        let narrowed = matches!(change.origin, Origin::Files { .. })
            .then(|| self.index.changes_in(&change.facts, is_written));
        let facts = narrowed.as_ref().unwrap_or(&change.facts);
        let [mut before, mut after] =
            self.index.findings_around(facts, &change.removed, &self.config.settings);
        before.retain(|finding| !self.is_in_unread_config(finding, change));
        after.retain(|finding| !self.is_with_own_claim(finding, Some(change)));

        let existing = self.existing(&before);
        let (mut old, new): (Vec<_>, Vec<_>) = after.into_iter().partition(|finding| {
            let fault = self.fault(finding);
            existing.includes(&fault, finding.severity) || self.is_resumed(&fault, finding, change)
        });
        let mut findings = dedup(self.one_for_each_rival(new));
        if narrowed.is_some() {
            old.retain(|finding| objects(finding).any(is_written));
            findings.extend(dedup(self.one_for_each_rival(old)).into_iter().map(|finding| {
                Finding {
                    severity: Severity::Warning,
                    ..finding.note("the cluster has this fault already")
                }
            }));
        }
        findings
    }

    fn fault(&self, finding: &Finding) -> Fault {
        Fault::of(finding, |object| self.index.workload_of(object).unwrap_or(object).clone())
    }

    fn existing(&self, findings: &[Finding]) -> Existing {
        Existing::new(
            findings.iter().map(|finding| (self.fault(finding), finding.severity)).collect(),
        )
    }

    /// The cluster reads a running controller with its ConfigMaps as they are now. Its pods have not read them yet if
    /// the change is about to restart them for other inputs, so a fault in there is still to come.
    fn is_in_unread_config(&self, finding: &Finding, change: &Change) -> bool {
        let Origin::Resource { inputs_hashes, .. } = &change.origin else { return false };
        let restarts = |(object, hash): &(ObjectRef, Option<String>)| {
            self.known(object).is_some_and(|known| known.inputs_hash != *hash)
        };
        let is_config = |object: &ObjectRef| object.kind == "ConfigMap";
        objects(finding).any(is_config)
            && objects(finding).all(|object| is_config(object) || change.written.contains(object))
            && inputs_hashes.iter().any(restarts)
    }

    /// A controller that is created again around its own pods has their conflicts already.
    fn is_resumed(&self, fault: &Fault, finding: &Finding, change: &Change) -> bool {
        let mut written =
            fault.objects().iter().filter(|object| change.written.contains(object)).peekable();
        finding.rule.is_conflict()
            && written.peek().is_some()
            && written.all(|object| self.index.is_survived_by_pods(object, &finding.ports))
    }

    /// A resource may move a port between its own objects, while its old pods or its claims still have it.
    fn is_with_own_claim(&self, finding: &Finding, change: Option<&Change>) -> bool {
        let is_claim = |object: &ObjectRef| {
            let is_written = change.is_some_and(|change| change.written.contains(object));
            !is_written
                && (self.index.workload_of(object).or(self.index.claimant_of(object))).is_some()
        };
        let resource = |object| {
            let workload = self.index.workload_of(object).unwrap_or(object);
            let resource = self.resource_of(workload).unwrap_or(workload);
            change.map_or(resource, |change| change.expansion.owner(resource))
        };
        let parties = || objects(finding).filter(|object| object.kind != "ConfigMap");
        finding.rule.is_conflict()
            && parties().any(is_claim)
            && parties().collect::<BTreeSet<_>>().len() > 1
            && parties().map(resource).collect::<BTreeSet<_>>().len() == 1
    }

    /// A workload can hold one port through its template, its admitted resource and many pods. The worst conflict
    /// stands for all, and one with a template goes before one with a pod.
    fn one_for_each_rival(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        findings.sort_by_key(|finding| {
            (Reverse(finding.severity), objects(finding).any(|object| object.kind == "Pod"))
        });
        let mut seen = BTreeSet::new();
        findings.retain(|finding| {
            let fault = self.fault(finding);
            let has_rival = matches!(finding.rule, Rule::HostPortConflict | Rule::NodePortConflict)
                && fault.objects().len() > 1;
            !has_rival || seen.insert(fault)
        });
        findings
    }

    /// The objects of a finding, the workloads of its pods, and the resources of both.
    fn parties<'a>(&'a self, finding: &'a Finding) -> impl Iterator<Item = &'a ObjectRef> {
        objects(finding).flat_map(|object| {
            let workload = self.index.workload_of(object);
            [Some(object), workload, self.resource_of(workload.unwrap_or(object))]
                .into_iter()
                .flatten()
        })
    }

    /// Whether an annotation or `portwarden.toml` silences a finding.
    fn is_ignored(&self, finding: &Finding, change: Option<&Change>) -> bool {
        let is_annotated = |object| match change.filter(|change| change.written.contains(object)) {
            Some(change) => {
                change.ignores.iter().any(|ignore| ignore.silences(object, finding.rule))
            }
            None => self.ignores(object, finding.rule),
        };
        let is_configured = || {
            let mut named = finding.clone();
            self.name_resources(&mut named);
            self.config.silences(&named)
        };
        self.parties(finding).any(is_annotated)
            || (!self.config.ignores.is_empty() && is_configured())
    }

    /// Names resources in place of their objects.
    fn name_resources(&self, finding: &mut Finding) {
        for location in &mut finding.locations {
            if let Some(resource) = self.resource_of(&location.object) {
                location.object = resource.clone();
            }
        }
    }

    fn dependencies(&self, findings: &[Finding], change: &Change) -> Dependencies {
        let mut topics = BTreeSet::new();
        for error in findings.iter().filter(|finding| finding.severity == Severity::Error) {
            topics.extend(self.parties(error).chain(&change.written).cloned().map(Topic::Object));
            if error.rule.is_conflict() {
                topics.extend(error.ports.iter().copied().map(Topic::Port));
            } else {
                // Selectors can bring any pod or Service of the namespace into a mismatch.
                let namespaces = objects(error).filter_map(|object| object.namespace.clone());
                topics.extend(namespaces.map(Topic::Namespace));
            }
            if !matches!(error.rule, Rule::NodePortConflict | Rule::NodePortRange) {
                topics.insert(Topic::Nodes);
            }
        }
        Dependencies(topics)
    }
}

fn objects(finding: &Finding) -> impl Iterator<Item = &ObjectRef> {
    finding.locations.iter().map(|location| &location.object)
}
