//! Expands `Workload`s.

use portwarden_manifest::Object;
use portwarden_workload::{Input, Observed, Workload, node_port_claims, render};

use crate::{Assumptions, Expansion, inputs::Inputs};

const WORKLOAD_API_GROUP: &str = "portwarden.dev";
const NEEDS_THE_OPERATOR: &str = "its pods wait to be told their advertised addresses, which the operator does only for a Workload that it runs";

pub(crate) fn is_workload(object: &Object) -> bool {
    object.kind() == "Workload" && object.group() == WORKLOAD_API_GROUP
}

/// Adds what the `Workload` in `object` stands for, or why it is refused.
pub(crate) fn expand(
    object: &Object,
    inputs: &Inputs,
    assumptions: &Assumptions,
    pod_monitors: bool,
    expansion: &mut Expansion,
) {
    let workload = match Workload::from_json(&object.root().to_json()) {
        Ok(workload) => workload,
        Err(faults) => return expansion.refuse(object, &faults, assumptions),
    };
    let observed = Observed {
        inputs: inputs.of(&workload),
        namespace: inputs.namespace(workload.metadata.namespace.as_deref()),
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
            expansion.refuse(object, &faults, assumptions);
        }
    }
}

fn has_unknown_address(workload: &Workload, observed: &Observed) -> bool {
    let sources = workload.spec.listeners.iter().filter_map(|it| it.address_from.as_ref());
    sources
        .map(|source| Input::config_map(&source.config_map_key_ref.name))
        .any(|input| !observed.inputs.contains_key(&input))
}
