//! From a `Workload` to plain objects.
//!
//! Listeners are resolved first; every other step reads them and adds its objects, faults and notes.
//! A step that meets a fault goes on, so that the user hears of all of them at once.

mod access;
mod advertised;
mod budget;
mod controller;
mod external;
mod fingerprint;
mod listener;
mod monitor;
mod names;
mod object;
mod pod;
mod probe;
mod reloader;
mod service;
mod strategy;
mod withheld;

use kube::ResourceExt;

pub use self::{
    listener::variable_name,
    object::{RenderedObject, drop_nulls},
};
use crate::{Fault, FaultKind, ListenerStatus, Mode, Observed, SidecarPin, Workload, WorkloadSpec};

/// What a `Workload` stands for.
#[derive(Clone, Debug)]
pub struct Rendered {
    /// The objects in the order in which to apply them: what the pods need, then their controller.
    pub objects: Vec<RenderedObject>,
    /// The listeners whose address is known, the reloader's included.
    pub listeners: Vec<ListenerStatus>,
    /// Whether a pod holds a port of its node.
    pub holds_host_ports: bool,
    /// The reloader image used; stored in status, it keeps the image until the pod changes anyway.
    pub sidecar: Option<SidecarPin>,
    /// What was left out or could not be looked up.
    pub notes: Vec<String>,
}

/// Renders `workload`, or says everything that is wrong with it.
pub fn render(workload: &Workload, observed: &Observed) -> Result<Rendered, Vec<Fault>> {
    let mut context = Context::new(workload, observed);
    names::check_workload_name(&mut context);
    let listeners = listener::resolve(&mut context);
    let pod = pod::build(&mut context, &listeners);

    let mut objects = access::objects(&context);
    let services = service::objects(&mut context, &listeners);
    let external = external::objects(&mut context, &listeners, &services);
    objects.extend(services.into_iter().chain(external));
    objects.extend(budget::object(&mut context));
    objects.extend(monitor::object(&mut context, &listeners));
    objects.push(controller::object(&mut context, &listeners, &pod));

    if !context.faults.is_empty() {
        return Err(distinct(context.faults));
    }
    Ok(Rendered {
        objects,
        listeners: listeners.iter().filter_map(listener::Resolved::status).collect(),
        holds_host_ports: pod.holds_host_ports(),
        sidecar: pod.sidecar,
        notes: context.notes,
    })
}

/// The node ports that `workload` pins, as bare Services, even if it cannot be rendered.
///
/// The rules can then report clashes and the range together with its other faults.
pub fn node_port_claims(workload: &Workload, observed: &Observed) -> Vec<RenderedObject> {
    let mut context = Context::new(workload, observed);
    let listeners = listener::resolve(&mut context);
    external::objects(&mut context, &listeners, &[])
        .into_iter()
        .filter_map(external::claim)
        .collect()
}

/// The shared Service and the replicas' are made from the same fields, and find the same faults in them.
fn distinct(faults: Vec<Fault>) -> Vec<Fault> {
    let mut seen = std::collections::HashSet::new();
    faults.into_iter().filter(|fault| seen.insert(fault.to_string())).collect()
}

/// What every step reads, and where it reports.
struct Context<'a> {
    workload: &'a Workload,
    spec: &'a WorkloadSpec,
    observed: &'a Observed,
    name: String,
    faults: Vec<Fault>,
    notes: Vec<String>,
}

impl<'a> Context<'a> {
    fn new(workload: &'a Workload, observed: &'a Observed) -> Self {
        Self {
            workload,
            spec: &workload.spec,
            observed,
            name: workload.name_any(),
            faults: vec![],
            notes: vec![],
        }
    }

    fn host_network(&self) -> bool {
        self.spec.template.spec.as_ref().is_some_and(|pod| pod.host_network == Some(true))
    }

    /// How many ordinals there are, if the pods have any.
    fn ordinals(&self) -> Option<usize> {
        (self.spec.mode == Mode::StatefulSet).then(|| self.spec.replicas.try_into().unwrap_or(0))
    }

    fn invalid(
        &mut self,
        field: impl Into<String>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) {
        self.faults.push(Fault::new(FaultKind::Invalid, field, message, help));
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }
}
