//! What documents stand for, and the way back from findings on that to what the user wrote.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use portwarden_manifest::Object;
use portwarden_model::{Finding, ObjectRef, Severity};
use portwarden_workload::{Fault, FaultKind, RenderedObject};
use serde_json::Value;

use crate::{
    assumptions::Assumptions,
    chart::Review,
    pointer::{pointer, span_at},
};

/// Documents with every resource that we know rendered.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Expansion {
    /// What the rules read: the plain objects as they came, and the rendered ones with spans into their resource.
    pub objects: Vec<Object>,
    /// The rendered objects alone, in the order in which to apply them.
    pub rendered: Vec<Value>,
    /// Why some resources were not rendered.
    pub refusals: Vec<Finding>,
    /// Those of the refusals that are about selected objects, without which a resource is rendered all the same.
    pub omissions: Vec<Finding>,
    /// The resources that were not rendered because a value is still a template or encrypted.
    pub templated: Vec<Object>,
    /// The scrapes, rules and users that were left out because they need something that is not among the documents.
    pub incomplete: BTreeMap<ObjectRef, Object>,
    /// What was left out or could not be looked up.
    pub notes: Vec<(ObjectRef, String)>,
    /// The ConfigMaps and Secrets that rendering asked for, and that are not among the documents.
    pub wanted: BTreeSet<ObjectRef>,
    /// What was found in each release of a chart that we know.
    pub charts: Vec<Review>,
    /// The resource behind each rendered object.
    owners: HashMap<ObjectRef, ObjectRef>,
    /// The `Workload`s with an address that a ConfigMap, still on its way, may yet move.
    pub(crate) provisional: HashSet<ObjectRef>,
    inputs_may_follow: bool,
}

impl Expansion {
    /// Documents of which none is rendered yet.
    pub fn new(objects: Vec<Object>, assumptions: &Assumptions) -> Self {
        Self { objects, inputs_may_follow: assumptions.inputs_may_follow, ..Self::default() }
    }

    /// Adds a chart's release, and its predicted Service for the rules.
    pub fn add_chart(&mut self, review: Review) {
        if let Some(service) = &review.service {
            self.set_owner(service.reference().clone(), review.object.reference().clone());
            self.objects.push(service.clone());
        }
        self.charts.push(review);
    }

    /// Adds an object that `owner` renders.
    pub fn add(&mut self, owner: &Object, child: RenderedObject) {
        self.derive(owner, &child);
        self.rendered.push(child.json);
    }

    /// Adds an object for the rules alone.
    pub fn derive(&mut self, owner: &Object, child: &RenderedObject) {
        let object =
            owner.derive(&child.json, |path| span_at(owner.root(), &child.origin(&pointer(path))));
        self.owners.insert(object.reference().clone(), owner.reference().clone());
        self.objects.push(object);
    }

    /// Notes why a resource is not rendered.
    pub fn refuse(&mut self, object: &Object, faults: &[Fault]) {
        if faults.iter().any(is_about_a_placeholder) {
            self.templated.push(object.clone());
        } else {
            let may_follow = self.inputs_may_follow;
            self.refusals.extend(faults.iter().map(|fault| finding(object, fault, may_follow)));
        }
    }

    /// Blames `child` for the faults over which `parent` leaves it out, each once however many parents do.
    pub fn leave_out(&mut self, child: &Object, parent: &Object, faults: &[Fault]) {
        if faults.iter().any(is_about_a_placeholder) {
            let reference = child.reference();
            if self.templated.iter().all(|known| known.reference() != reference) {
                self.templated.push(child.clone());
            }
            return;
        }
        for fault in faults {
            let finding = finding(child, fault, self.inputs_may_follow);
            let is_same = |known: &Finding| {
                known.message == finding.message && known.locations == finding.locations
            };
            if !self.refusals.iter().any(is_same) {
                let finding = finding.note(format!("{} runs without it", parent.reference()));
                self.omissions.push(finding.clone());
                self.refusals.push(finding);
            }
        }
    }

    /// Notes that a selected object needs something that is not among the documents.
    pub fn postpone(&mut self, child: &Object) {
        self.incomplete.insert(child.reference().clone(), child.clone());
    }

    /// Notes that an object of the cluster was rendered from `owner` earlier.
    pub fn set_owner(&mut self, object: ObjectRef, owner: ObjectRef) {
        self.owners.entry(object).or_insert(owner);
    }

    /// What the user wrote to get this object: the resource that it was rendered from, or else itself.
    pub fn owner<'a>(&'a self, object: &'a ObjectRef) -> &'a ObjectRef {
        self.owners.get(object).unwrap_or(object)
    }

    /// Restates the rules' findings on [`Self::objects`] in terms of what the user wrote, and adds the refusals.
    pub fn attribute(&self, mut findings: Vec<Finding>) -> Vec<Finding> {
        for finding in &mut findings {
            self.charts.iter().for_each(|chart| chart.explain(finding));
            for location in &mut finding.locations {
                if let Some(workload) = self.owners.get(&location.object) {
                    location.object = workload.clone();
                    // The edits are meant for text that nobody wrote.
                    finding.fix = None;
                    if self.provisional.contains(workload) {
                        finding.severity = Severity::Warning;
                    }
                }
            }
        }
        let of_charts = self.charts.iter().flat_map(|chart| &chart.findings);
        self.refusals.iter().chain(of_charts).cloned().chain(findings).collect()
    }
}

/// Flux's `${VAR}` and SOPS' `ENC[...]` are replaced before the object reaches the cluster.
pub fn is_about_a_placeholder(fault: &Fault) -> bool {
    // `${1}` is no variable: it stands for a group of a regular expression.
    let is_name = |text: &str| text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    fault.message.split("${").skip(1).any(is_name) || fault.message.contains("ENC[")
}

fn finding(workload: &Object, fault: &Fault, inputs_may_follow: bool) -> Finding {
    let may_pass = inputs_may_follow && fault.kind == FaultKind::MissingInput;
    let severity = if may_pass { Severity::Warning } else { Severity::Error };
    let message = format!("{} {}: {}", workload.kind(), workload.reference().name, fault.message);
    let finding = Finding::new(fault.kind.rule(), severity, message)
        .at(workload.reference(), span_at(workload.root(), &fault.field), fault.field_path())
        .help(&fault.help);
    fault.port.into_iter().fold(finding, Finding::port)
}
