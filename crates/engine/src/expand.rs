//! Replaces each of our own resources by the plain objects that it stands for.

use portwarden_manifest::Object;

use crate::{
    Assumptions, Expansion,
    inputs::Inputs,
    redpanda, victoriametrics,
    workload::{self, is_workload},
};

const POD_MONITOR_CRD: &str = "podmonitors.monitoring.coreos.com";

/// Whether [`expand`] makes other objects of this one.
pub fn is_expanded(object: &Object) -> bool {
    is_workload(object) || victoriametrics::parent_kind(object).is_some()
}

/// Renders every `Workload` and VictoriaMetrics resource, and reviews every release of a chart that we know.
/// ConfigMaps and Secrets are looked up among the other objects.
pub fn expand<'a>(
    objects: impl IntoIterator<Item = &'a Object>,
    assumptions: &Assumptions,
) -> Expansion {
    let objects: Vec<_> = objects.into_iter().collect();
    let mut expansion = Expansion::default();
    let is_known = |object: &&Object| {
        is_workload(object)
            || victoriametrics::is_served(object)
            || portwarden_redpanda::holds_values(object)
    };
    if !objects.iter().any(is_known) {
        expansion.objects.extend(objects.into_iter().cloned());
        return expansion;
    }
    let inputs = Inputs::among(&objects, assumptions);
    let pod_monitors = assumptions.pod_monitors
        || objects.iter().any(|object| object.reference().name == POD_MONITOR_CRD);
    for &object in &objects {
        if is_workload(object) {
            workload::expand(object, &inputs, assumptions, pod_monitors, &mut expansion);
        } else {
            expansion.objects.push(object.clone());
        }
    }
    victoriametrics::expand(&objects, &inputs, assumptions, &mut expansion);
    redpanda::expand(&objects, assumptions, &mut expansion);
    expansion.wanted = inputs.unknown.take();
    expansion
}
