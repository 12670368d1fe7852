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

use self::context::{Context, Resolved};
pub use self::{
    container::{field_variable, key_variable},
    listener::variable_name,
    object::{RenderedObject, drop_nulls},
    reloader::{Followed, RELOADER_ADDRESS, RELOADER_LISTENER, state_secret_name, state_secrets},
};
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
    let listeners = listener::resolve(&mut context, reloader::listener(&workload.spec));
    context.listeners = &listeners;
    let pod = pod::build(&mut context);

    let mut objects = access::objects(&context);
    let services = service::objects(&mut context);
    let external = external::objects(&mut context, &services);
    objects.extend(services.into_iter().chain(external));
    objects.extend(budget::object(&mut context));
    objects.extend(monitor::object(&mut context));
    objects.push(controller::object(&mut context, &pod));

    if !context.faults.is_empty() {
        // The shared Service and the replicas' are made from the same fields, and find the same faults in them.
        return Err(Fault::distinct(context.faults));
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
    let listeners = listener::resolve(&mut context, reloader::listener(&workload.spec));
    context.listeners = &listeners;
    external::objects(&mut context, &[]).into_iter().filter_map(external::claim).collect()
}
