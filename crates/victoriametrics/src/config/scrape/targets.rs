//! The jobs of each scrape kind, with the names and target labels that upstream's operator gives them.

mod builder;
mod config;
mod discovered;
mod fixed;
mod own_token;
mod probe;
mod reach;

use serde_json::Value;

pub(in crate::config) use self::builder::Confinement;
use self::builder::{Jobs, node_selector_field};
use crate::config::{
    Child, Kind,
    child::Spec,
    field::{Result, bail, given},
    prometheus,
    scope::Scope,
};

pub(in crate::config) fn jobs(
    child: &Child,
    spec: &Spec,
    confinement: Confinement,
    scope: &mut Scope,
) -> Result<Vec<Value>> {
    if child.node_selector.is_some() && child.id.kind != Kind::VMStaticScrape {
        bail!(node_selector_field(), "works only on a VMStaticScrape", "remove it");
    }
    let class = confinement.classes.map(|classes| classes.find(class_name(spec)));
    let mut jobs = Jobs { child, confinement, class: class.transpose()?.flatten(), scope };
    let jobs = match spec {
        Spec::Service(spec) => jobs.services(spec),
        Spec::Pod(spec) => jobs.pods(spec),
        Spec::Node(spec) => jobs.nodes(spec).map(|job| vec![job]),
        Spec::Static(spec) => jobs.fixed(spec),
        Spec::Probe(spec) => jobs.probe(spec),
        Spec::Config(spec) => jobs.config(spec).map(|job| vec![job]),
        Spec::Rule(_) | Spec::User(_) | Spec::Routing(_) => Ok(Vec::new()),
    };
    let jobs = jobs.map_err(|fault| prometheus::as_written(child.id.kind, fault))?;
    let mut jobs = prometheus::apply(&child.extras, jobs, scope.version)?;
    own_token::confine(&mut jobs, scope)?;
    reach::shut_out_sockets(&mut jobs, scope);
    Ok(jobs)
}

fn class_name(spec: &Spec) -> Option<&str> {
    given(match spec {
        Spec::Service(spec) => &spec.discovery.scrape_class,
        Spec::Pod(spec) => &spec.discovery.scrape_class,
        Spec::Node(spec) => &spec.scrape_class,
        Spec::Static(spec) => &spec.scrape_class,
        Spec::Probe(spec) => &spec.scrape_class,
        Spec::Config(spec) => &spec.scrape_class,
        Spec::Rule(_) | Spec::User(_) | Spec::Routing(_) => &None,
    })
}
