//! From a `Workload` to plain objects.
//!
//! Listeners are resolved first; every other step reads them and adds its objects, faults and notes.
//! A step that meets a fault goes on, so that the user hears of all of them at once.

mod access;
mod budget;
mod controller;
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

use kube::ResourceExt;

pub use self::object::RenderedObject;
use crate::{Fault, FaultKind, ListenerStatus, Observed, SidecarPin, Workload, WorkloadSpec};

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
    objects.extend(service::objects(&mut context, &listeners));
    objects.extend(budget::object(&mut context));
    objects.extend(monitor::object(&mut context, &listeners));
    objects.push(controller::object(&mut context, &listeners, &pod));

    if !context.faults.is_empty() {
        return Err(context.faults);
    }
    Ok(Rendered {
        objects,
        listeners: listeners.iter().filter_map(listener::Resolved::status).collect(),
        holds_host_ports: pod.holds_host_ports(),
        sidecar: pod.sidecar,
        notes: context.notes,
    })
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
