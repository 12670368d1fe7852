//! From a node as it is, and its templates, to steps.
//!
//! ```text
//! host ─undo what we have done─▶ baseline ─configure─▶ target
//! host ─▶ target: the steps to take        baseline ─▶ target: what we will then have done
//! ```
//!
//! So a new template, an edit, a deletion, drift and a reboot are all one case, and nothing that was found is ours.

mod configure;
mod footing;
mod guards;
mod settle;
mod steps;

use std::{collections::BTreeSet, net::IpAddr};

use self::{configure::configure, footing::Footing};
use crate::{Host, Item, Refusal, Revision, Route, Step, config::ROUTE_PROTOCOL};

/// What it takes to give a node its templates.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// In order. They are undone in the reverse order.
    pub steps: Vec<Step>,
    /// The steps by which the node will then differ from how it would be without us.
    pub done: Vec<Step>,
    /// The settings that are left out, as their interface does not exist. A repair goes on without them.
    pub missing: Vec<Refusal>,
}

impl Plan {
    /// Refuses a plan for `templates` that leaves out something of one that is not among the `kept`.
    pub fn whole(
        mut self,
        templates: &[Revision],
        kept: &[Revision],
    ) -> Result<Self, Vec<Refusal>> {
        let new: Vec<_> = templates.iter().filter(|revision| !kept.contains(revision)).collect();
        self.missing.retain(|refusal| new.iter().any(|revision| refusal.blames(&revision.name)));
        if self.missing.is_empty() { Ok(self) } else { Err(self.missing) }
    }
}

/// `done` is that of the last plan that was kept. The `vital` addresses are those by which the cluster knows the node.
pub fn plan(
    host: &Host,
    done: &[Step],
    templates: &[Revision],
    vital: &[IpAddr],
) -> Result<Plan, Vec<Refusal>> {
    if host.switch.is_none() && done.iter().any(Step::is_in_the_switch) {
        return Err(vec![Refusal::new(configure::NO_SWITCH)]);
    }
    let mut baseline = host.clone();
    let withdrawn = withdrawn_routes(host, done);
    let still_done = done.iter().filter(|step| !matches!(step, Step::Remove(Item::Route(route)) if withdrawn.contains(&route.on_no_link())));
    still_done.rev().for_each(|step| baseline.take(&step.undo()));

    let (mut target, missing) = configure(host, &baseline, templates)?;
    let mut refusals = settle::settle(host, &mut target);
    let steps = steps::between(host, &target);
    refusals.extend(guards::refusals(host, &target, &steps, vital));
    if !refusals.is_empty() {
        return Err(refusals);
    }
    let done = if templates.is_empty() { Vec::new() } else { lasting(&baseline, &target) };
    Ok(Plan { steps, done, missing })
}

/// Others' routes that we have moved to a bridge, and that they have deleted since, as a CNI does when a node leaves.
/// We bring back only the routes that the node cannot do without, or that went with all else on the bridge.
fn withdrawn_routes(host: &Host, done: &[Step]) -> BTreeSet<Route> {
    let footing = Footing::of(host);
    let moved = done.iter().filter_map(|step| match step {
        Step::Add(Item::Route(route)) if route.protocol != ROUTE_PROTOCOL => Some(route),
        _ => None,
    });
    let is_withdrawn = |route: &&Route| {
        route.gateway.is_some()
            && route.destination.prefix_len() > 0
            && !host.routes.contains(route)
            && footing.holds(route)
    };
    moved.filter(is_withdrawn).map(Route::on_no_link).collect()
}

/// The steps from `baseline` to `target` whose undo is ours to take.
fn lasting(baseline: &Host, target: &Host) -> Vec<Step> {
    let footing = Footing::of(baseline);
    let mut steps = steps::between(baseline, target);
    // What is only taken off and put back is not ours. Nor is what others built on our work, and goes with it.
    steps.retain(|step| match step {
        Step::Add(Item::Address(address)) => !baseline.addresses.contains(address),
        Step::Add(Item::Route(route)) => !baseline.routes.contains(route),
        Step::Remove(Item::Address(address)) => {
            !target.addresses.contains(address) && baseline.links.contains_key(&address.link)
        }
        Step::Remove(Item::Route(route)) => !target.routes.contains(route) && footing.holds(route),
        Step::SetMtu { link, from, .. } => {
            baseline.limiting_parent(link).is_none_or(|(_, parent)| *from <= parent.mtu)
        }
        _ => true,
    });
    steps
}
