//! Keeps a Service on the pods that it has while its new load balancer starts.

use portwarden_plan::{Halt, Observed, Owner};
use serde_json::json;

use crate::{Bundle, names::BALANCED_LABEL};

pub(super) fn wait_for(owner: &Owner, observed: Observed, bundle: &mut Bundle) -> Result<(), Halt> {
    for service in &mut bundle.objects {
        if service.json["metadata"]["labels"][BALANCED_LABEL].is_null() {
            continue;
        }
        let selector = &service.json["spec"]["selector"];
        let mut workloads = bundle.units.iter().map(|unit| &unit.workload);
        let balancer =
            workloads.find(|workload| json!(workload.spec.lowering.selector) == *selector);
        if let Some((balancer, live)) = balancer.zip(observed.api.get(&service.reference())?)
            && observed.progress(owner, balancer)?.available == 0
        {
            service.json["spec"]["selector"] = live.data["spec"]["selector"].clone();
        }
    }
    Ok(())
}
