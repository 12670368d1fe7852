//! From documents to facts.

mod container;
mod fields;
mod foreign;
mod kinds;
mod mesh;
mod network;
mod report;
mod scheduling;
mod workload;

use compact_str::CompactString;
pub use foreign::holds_foreign_pods;
pub(crate) use mesh::{is_mesh_port, is_mesh_port_name};
use portwarden_manifest::Object;
use rayon::prelude::*;
pub(crate) use scheduling::{HOSTNAME_LABEL, OS_LABEL};

use self::kinds::Role;
use crate::{
    catalogue::Catalogue,
    context::Context,
    facts::{Entry, Fact},
    settings::Settings,
    sources::Sources,
};

/// Below this many objects, threads cost more than they save.
const PARALLEL_FROM: usize = 256;

pub(crate) fn entries(objects: &[&Object], settings: &Settings) -> Vec<Entry> {
    let sources = Sources::new(objects, &settings.default_namespace);
    let catalogue = Catalogue::new(&settings.programs);
    let read = |object| {
        let namespace =
            Object::reference(object).namespace.as_deref().unwrap_or(&settings.default_namespace);
        let (sources, catalogue) = (&sources, &catalogue);
        entry(Context { object, namespace, sources, catalogue, unknowns: Vec::new() })
    };
    if objects.len() < PARALLEL_FROM {
        objects.iter().copied().filter_map(read).collect()
    } else {
        objects.par_iter().copied().filter_map(read).collect()
    }
}

fn entry(mut context: Context<'_>) -> Option<Entry> {
    let object = context.object;
    let cx = &mut context;
    let role = kinds::role(object);
    let fact = match (object.group(), object.kind()) {
        _ if role == Some(Role::Pods) => workload::read(cx)?,
        ("", "Service") => Fact::Service(Box::new(network::service(cx))),
        ("", "Node") => Fact::Node(Box::new(scheduling::node(object))),
        ("portwarden.dev", "NodeReport") => Fact::Report(Box::new(report::read(object.root()))),
        ("networking.k8s.io", "NetworkPolicy") => Fact::Policy(network::policy(cx)),
        _ if matches!(role, Some(Role::ServiceMonitor | Role::PodMonitor)) => {
            Fact::Monitor(Box::new(network::monitor(cx, role == Some(Role::ServiceMonitor))?))
        }
        _ => match network::backends(cx) {
            backends if !backends.is_empty() => Fact::Backends(backends),
            _ => Fact::ForeignPods(Some(foreign::labels(object)).filter(|all| !all.is_empty())?),
        },
    };
    Some(Entry {
        object: object.reference().clone(),
        namespace: if matches!(fact, Fact::Node(_) | Fact::Report(_)) {
            CompactString::default()
        } else {
            context.namespace.into()
        },
        anonymous: !object.root().get("metadata").get("name").exists(),
        fact,
        unknowns: context.unknowns,
    })
}
