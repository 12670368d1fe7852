//! Expands `Workload`s.

use portwarden_manifest::Object;
use portwarden_workload::{Input, Observed, Workload, node_port_claims, render};

use crate::{documents::Documents, expansion::Expansion};

const POD_MONITOR_CRD: &str = "podmonitors.monitoring.coreos.com";
const NEEDS_THE_OPERATOR: &str = "its pods wait to be told their advertised addresses, which the operator does only for a Workload that it runs";

/// Replaces each `Workload` by what it renders, in its place: of two objects that clash, the later is blamed.
pub(super) fn all(documents: &Documents, expansion: &mut Expansion) {
    let pod_monitors = documents.assumptions.pod_monitors || documents.defines(POD_MONITOR_CRD);
    for object in std::mem::take(&mut expansion.objects) {
        if object.kind() == "Workload" && object.group() == "portwarden.dev" {
            expand(&object, documents, pod_monitors, expansion);
        } else {
            expansion.objects.push(object);
        }
    }
}

fn expand(object: &Object, documents: &Documents, pod_monitors: bool, expansion: &mut Expansion) {
    let assumptions = documents.assumptions;
    let workload = match Workload::from_json(&object.root().to_json()) {
        Ok(workload) => workload,
        Err(faults) => return expansion.refuse(object, &faults),
    };
    let namespace = workload.metadata.namespace.as_deref().unwrap_or("default");
    let look_up =
        |input: Input| documents.find(&input.within(namespace)).map(|found| (input, found));
    let observed = Observed {
        inputs: workload.inputs().into_iter().filter_map(look_up).collect(),
        namespace: documents.namespace(Some(namespace)),
        pod_monitors,
        sidecar_image: assumptions.sidecar_image.clone(),
        ..Observed::default()
    };
    if assumptions.inputs_may_follow && has_unknown_address(&workload, &observed) {
        expansion.provisional.insert(object.reference().clone());
    }
    match render(&workload, &observed) {
        Ok(rendered) => {
            let advice = workload.advertises().then(|| NEEDS_THE_OPERATOR.to_owned());
            let notes = rendered.notes.into_iter().chain(advice);
            expansion.notes.extend(notes.map(|note| (object.reference().clone(), note)));
            rendered.objects.into_iter().for_each(|child| expansion.add(object, child));
        }
        Err(faults) => {
            for claim in node_port_claims(&workload, &observed) {
                expansion.derive(object, &claim);
            }
            expansion.refuse(object, &faults);
        }
    }
}

fn has_unknown_address(workload: &Workload, observed: &Observed) -> bool {
    let sources =
        workload.spec.listeners.iter().filter_map(|listener| listener.address_from.as_ref());
    sources
        .map(|source| Input::config_map(&source.config_map_key_ref.name))
        .any(|input| !observed.inputs.contains_key(&input))
}
