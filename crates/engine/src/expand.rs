//! Replaces each of our own resources by the plain objects that it stands for.

use std::collections::{BTreeSet, HashMap, HashSet};

use portwarden_manifest::{Node, Object, Step};
use portwarden_model::{Finding, ObjectRef, Severity, Span};
use portwarden_workload::{
    Fault, FaultKind, Input, Observed, RenderedObject, Workload, node_port_claims, render,
};
use serde_json::Value;

use crate::{VmOperator, inputs::Inputs, redpanda, victoriametrics};

const WORKLOAD_API_GROUP: &str = "portwarden.dev";
const POD_MONITOR_CRD: &str = "podmonitors.monitoring.coreos.com";
const NEEDS_THE_OPERATOR: &str = "its pods wait to be told their advertised addresses, which the operator does only for a Workload that it runs";

/// What the documents cannot say about the cluster.
#[derive(Clone, Debug, Default)]
pub struct Assumptions {
    /// The image of the reloader.
    pub sidecar_image: String,
    /// Whether the PodMonitor CRD is installed, even if it is not among the documents.
    pub pod_monitors: bool,
    /// Whether a key that a ConfigMap lacks may still be on its way, which makes that a warning.
    pub inputs_may_follow: bool,
    /// The ConfigMaps and Secrets that are known not to exist.
    pub absent: BTreeSet<ObjectRef>,
    /// Which operator runs the VictoriaMetrics kinds.
    pub vm_operator: VmOperator,
    /// That operator's `VM_*` variables.
    pub vm_defaults: portwarden_victoriametrics::Defaults,
    /// What the values of Redpanda's chart cannot say.
    pub redpanda: portwarden_redpanda::Options,
}

/// Documents with every `Workload` rendered.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Expansion {
    /// What the rules read: the plain objects as they came, and the rendered ones with spans into their `Workload`.
    pub objects: Vec<Object>,
    /// The rendered objects alone, in the order in which to apply them.
    pub rendered: Vec<Value>,
    /// Why some `Workload`s were not rendered.
    pub refusals: Vec<Finding>,
    /// The `Workload`s that were not rendered because a value is still a template or encrypted.
    pub templated: Vec<Object>,
    /// What was left out or could not be looked up.
    pub notes: Vec<(ObjectRef, String)>,
    /// The ConfigMaps and Secrets that rendering asked for, and that are not among the documents.
    pub wanted: BTreeSet<ObjectRef>,
    /// What was found in each release of a chart that we know.
    pub charts: Vec<portwarden_redpanda::Review>,
    /// The `Workload` behind each rendered object.
    owners: HashMap<ObjectRef, ObjectRef>,
    /// The `Workload`s with an address that a ConfigMap, still on its way, may yet move.
    provisional: HashSet<ObjectRef>,
}

/// Whether [`expand`] makes other objects of this one.
pub fn is_expanded(object: &Object) -> bool {
    is_workload(object) || victoriametrics::parent_kind(object).is_some()
}

fn is_workload(object: &Object) -> bool {
    object.kind() == "Workload" && object.group() == WORKLOAD_API_GROUP
}

/// Renders every `Workload`, looking its ConfigMaps and Secrets up among the other objects.
pub fn expand<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    assumptions: &Assumptions,
) -> Expansion {
    let objects: Vec<_> = objects.into_iter().collect();
    let is_known = |object: &&Object| {
        is_workload(object)
            || victoriametrics::is_served(object)
            || portwarden_redpanda::holds_values(object)
    };
    if !objects.iter().any(is_known) {
        return Expansion {
            objects: objects.into_iter().cloned().collect(),
            ..Expansion::default()
        };
    }
    let inputs = Inputs::among(&objects, &assumptions.absent);
    let pod_monitors = assumptions.pod_monitors
        || objects.iter().any(|object| object.reference().name == POD_MONITOR_CRD);
    let mut expansion = Expansion::default();
    for &object in &objects {
        if !is_workload(object) {
            expansion.objects.push(object.clone());
            continue;
        }
        let mut claims = Vec::new();
        let rendered = Workload::from_json(&object.root().to_json()).and_then(|workload| {
            let sidecar_image = assumptions.sidecar_image.clone();
            let inputs = inputs.of(&workload);
            let mut sources =
                workload.spec.listeners.iter().filter_map(|it| it.address_from.as_ref());
            if assumptions.inputs_may_follow
                && sources.any(|source| {
                    !inputs.contains_key(&Input::config_map(&source.config_map_key_ref.name))
                })
            {
                expansion.provisional.insert(object.reference().clone());
            }
            let observed = Observed { inputs, pod_monitors, sidecar_image, ..Observed::default() };
            let mut rendered = render(&workload, &observed)
                .inspect_err(|_| claims = node_port_claims(&workload, &observed))?;
            rendered.notes.extend(workload.advertises().then(|| NEEDS_THE_OPERATOR.to_owned()));
            Ok(rendered)
        });
        for claim in &claims {
            expansion.derive(object, claim);
        }
        match rendered {
            Ok(rendered) => {
                expansion.notes.extend(
                    rendered.notes.into_iter().map(|note| (object.reference().clone(), note)),
                );
                rendered.objects.into_iter().for_each(|child| expansion.add(object, child));
            }
            Err(faults) => expansion.refuse(object, &faults, assumptions),
        }
    }
    victoriametrics::expand(&objects, &inputs, assumptions, &mut expansion);
    redpanda::expand(&objects, assumptions, &mut expansion);
    expansion.wanted = inputs.unknown.take();
    expansion
}

impl Expansion {
    pub(crate) fn add(&mut self, owner: &Object, child: RenderedObject) {
        self.derive(owner, &child);
        self.rendered.push(child.json);
    }

    /// Adds an object for the rules alone.
    pub(crate) fn derive(&mut self, owner: &Object, child: &RenderedObject) {
        let object =
            owner.derive(&child.json, |path| span_at(owner.root(), &child.origin(&pointer(path))));
        self.owners.insert(object.reference().clone(), owner.reference().clone());
        self.objects.push(object);
    }

    pub(crate) fn refuse(&mut self, object: &Object, faults: &[Fault], assumptions: &Assumptions) {
        if faults.iter().any(is_about_a_placeholder) {
            self.templated.push(object.clone());
        } else {
            self.refusals.extend(faults.iter().map(|fault| finding(object, fault, assumptions)));
        }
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
fn is_about_a_placeholder(fault: &Fault) -> bool {
    fault.message.contains("${") || fault.message.contains("ENC[")
}

fn finding(workload: &Object, fault: &Fault, assumptions: &Assumptions) -> Finding {
    let may_pass = assumptions.inputs_may_follow && fault.kind == FaultKind::MissingInput;
    let severity = if may_pass { Severity::Warning } else { Severity::Error };
    let message = format!("{} {}: {}", workload.kind(), workload.reference().name, fault.message);
    let finding = Finding::new(fault.kind.rule(), severity, message)
        .at(workload.reference(), span_at(workload.root(), &fault.field), fault.field_path())
        .help(&fault.help);
    fault.port.into_iter().fold(finding, Finding::port)
}

fn pointer(path: &[Step]) -> String {
    let mut pointer = String::new();
    for step in path {
        match step {
            Step::Key(key) => pointer.extend(["/", &key.replace('~', "~0").replace('/', "~1")]),
            Step::Index(index) => pointer.extend(["/", &index.to_string()]),
        }
    }
    pointer
}

/// The place of the value at a JSON pointer, or of its nearest ancestor. A whole block is shown by its key.
fn span_at(root: Node, pointer: &str) -> Option<Span> {
    let (mut node, mut key) = (root, root.key("kind"));
    for step in pointer.split('/').skip(1) {
        let name = step.replace("~1", "/").replace("~0", "~");
        let child = step
            .parse()
            .ok()
            .filter(|_| node.is_sequence())
            .map_or_else(|| node.get(&name), |index| node.at(index));
        if !child.exists() {
            break;
        }
        (node, key) = (child, node.key(&name));
    }
    let first_key = || node.entries().next().and_then(|(name, _)| node.key(name).span());
    if node.is_mapping() || node.is_sequence() {
        key.span().or_else(first_key).or(node.span())
    } else {
        node.span()
    }
}
