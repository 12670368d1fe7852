//! From a `Workload` to plain objects.
//!
//! Listeners are resolved first; every other step reads them and adds its objects, faults and notes.
//! A step continues after a fault, so that all faults are reported at once.

mod access;
mod advertised;
mod budget;
mod container;
mod context;
mod controller;
mod external;
mod fingerprint;
mod hash;
mod listener;
mod member;
mod monitor;
mod names;
mod object;
mod own;
mod pod;
mod probe;
mod reloader;
mod resources;
mod service;
mod strategy;
mod variables;
mod withheld;

use std::collections::HashSet;

pub use self::{
    container::{field_variable, secret_variable},
    listener::variable_name,
    object::{RenderedObject, drop_nulls},
    reloader::{Followed, RELOADER_ADDRESS, RELOADER_LISTENER, state_secret_name, state_secrets},
};
use self::{context::Context, listener::Resolved};
use crate::{Fault, ListenerStatus, Observed, SidecarPin, Workload};

/// The objects that a `Workload` renders to.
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
    let listeners = listeners(&mut context);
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
        listeners: listeners.iter().filter_map(Resolved::status).collect(),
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
    let listeners = listeners(&mut context);
    external::objects(&mut context, &listeners, &[])
        .into_iter()
        .filter_map(external::claim)
        .collect()
}

/// The enabled listeners, then the reloader's.
fn listeners<'a>(context: &mut Context<'a>) -> Vec<Resolved<'a>> {
    let of_reloader = reloader::listener(context);
    listener::resolve(context, of_reloader)
}

/// The shared Service and the replicas' are made from the same fields, and find the same faults in them.
fn distinct(faults: Vec<Fault>) -> Vec<Fault> {
    let mut seen = HashSet::new();
    faults.into_iter().filter(|fault| seen.insert(fault.to_string())).collect()
}
