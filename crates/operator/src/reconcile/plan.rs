//! Decides all that a reconcile does. It does no I/O, and is run again whenever it has asked for more.
//!
//! ```text
//! lower ─▶ guard storage ─▶ judge ─▶ diff (dry runs) ─▶ order ─▶ record
//!   └────────────┴────────────┴────────┴── a refusal starts again from the last accepted spec
//! ```

mod accounts;
mod admit;
mod fallback;
mod node_ports;
mod order;
mod pod_ownership;
mod prune;
mod report_keys;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, hash_map::Entry};

use portwarden_engine::{Change, Claims, Dependencies};
use portwarden_model::ObjectRef;
use portwarden_plan::{
    Action, Halt, Level, Observed, Owner, Record, Refusal, Wait, Write, diff, refusal_of, storage,
};
use portwarden_product::{Lowered, Outcome, Product, Report};
use serde_json::Value;

use self::admit::Judge;
pub(super) use self::{admit::Surroundings, report_keys::KEY_LABEL};
use super::queue::Queue;

/// What to do about a resource's spec.
#[derive(Default)]
pub(super) struct Plan {
    pub writes: Vec<Write>,
    /// The ports that the resource holds from now on.
    pub claims: Claims,
    /// What could lift its refusals.
    pub dependencies: Vec<Dependencies>,
    /// Why its spec is not applied.
    pub refusal: Option<Refusal>,
    /// Why what is applied cannot be recorded.
    pub unsaved: Option<Refusal>,
    /// Its spec, or the last accepted one.
    applied: Option<Lowered>,
    /// Why some writes are left for later.
    deferred: Option<Wait>,
    /// The Services that are deleted now and recreated later, as a node port moves between them.
    making_way: Vec<ObjectRef>,
}

impl Plan {
    pub fn is_recorded(&self) -> bool {
        self.applied.is_some() && self.unsaved.is_none()
    }
}

/// Plans one resource's spec. It keeps what it has lowered, which is too costly to repeat for each round of requests.
pub(super) struct Planner<'a> {
    owner: &'a Owner<'a>,
    record: Record,
    /// By the position of the spec among those that are tried.
    lowered: HashMap<usize, Result<(Lowered, Change), Refusal>>,
}

impl<'a> Planner<'a> {
    pub fn new(owner: &'a Owner<'a>, record: Record) -> Self {
        Self { owner, record, lowered: HashMap::new() }
    }

    pub fn plan(&mut self, around: Surroundings, queue: &mut Queue) -> Result<Plan, Halt> {
        let mut judge = Judge { around, dependencies: Vec::new() };
        let refusal = match self.apply(0, self.owner.json, &mut judge, queue) {
            Err(Halt::Refused(refusal)) => judge.with_node_port_faults(self.owner, refusal),
            Err(Halt::Paused) => return Ok(self.leave_alone(around)),
            outcome => return outcome,
        };
        let plan = self.fall_back(&mut judge, queue)?;
        Ok(Plan { refusal: Some(refusal), dependencies: judge.dependencies, ..plan })
    }

    fn fall_back(&mut self, judge: &mut Judge, queue: &mut Queue) -> Result<Plan, Halt> {
        let fallback = judge.around.product.fallback(self.owner.json);
        for (earlier, position) in
            fallback::resources(&self.record, self.owner.json, &fallback).iter().zip(1..)
        {
            if let Ok(plan) = refusal_of(self.apply(position, earlier, judge, queue))? {
                return Ok(plan);
            }
        }
        let writes = fallback::restore(judge, self.owner, &self.record, fallback.replicas)?;
        Ok(Plan { writes, ..self.leave_alone(judge.around) })
    }

    /// The resource goes on holding what it was last granted.
    fn leave_alone(&self, around: Surroundings) -> Plan {
        Plan { claims: Claims::of(self.record.objects(), around.config), ..Plan::default() }
    }

    /// Checks everything about one spec, and only then plans its writes.
    fn apply(
        &mut self,
        position: usize,
        resource: &Value,
        judge: &mut Judge,
        queue: &mut Queue,
    ) -> Result<Plan, Halt> {
        let owner = &Owner::new(resource, self.owner.predecessor);
        let Surroundings { observed, .. } = judge.around;
        let entry = match self.lowered.entry(position) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(refusal_of(lower(owner, &self.record, judge.around))?),
        };
        let (lowered, change) = entry.as_ref().map_err(Clone::clone)?;
        let mut objects = lowered.all_objects();
        let claims = change.claims();

        storage::check(observed.api, owner, &self.record, &objects)?;
        judge.around.check_strategy(&objects)?;
        let is_turn = !(queue.is_new_claim(&owner.id, &claims) && queue.must_wait(&owner.id));
        if !(is_turn
            && queue.reserve(&owner.id, objects.iter().map(|object| object.reference()).collect()))
        {
            return Err(Halt::Postponed);
        }
        let warnings = judge.admit(owner, change)?;

        let making_way = node_ports::make_way(observed, owner, &objects)?;
        let (recorded, keys) = (objects.clone(), report_keys::provide(observed, owner, &objects));
        objects.retain(|object| !making_way.contains(&object.reference()));
        let mut writes = diff::writes(observed.api, owner, &objects)?;
        let saved = refusal_of(Record::save(observed.api, owner, &recorded, !claims.is_empty()));
        let deferred = order::hold_back(&mut writes, &order::rolling(observed, owner, lowered)?);
        let (keys, saved) = (keys?, saved?);
        writes.splice(..0, lowered.writes.iter().cloned());

        let warnings = warnings.into_iter().filter(|_| !writes.is_empty());
        let warnings: Vec<_> = warnings
            .map(|text| {
                owner.write(Action::Event(Level::Warning, "PossibleFault".to_owned(), text))
            })
            .collect();
        let co_owned = pod_ownership::take(observed.watched, owner, &writes);
        let mut writes = [keys, co_owned, owner.announce(writes), warnings].concat();
        let unsaved = saved.map(|write| writes.extend(write)).err();
        let deferred = node_ports::wait(&making_way).or(deferred);
        let applied =
            self.lowered.remove(&position).and_then(Result::ok).map(|(lowered, _)| lowered);
        Ok(Plan { writes, claims, unsaved, applied, deferred, making_way, ..Plan::default() })
    }
}

fn lower(owner: &Owner, record: &Record, around: Surroundings) -> Result<(Lowered, Change), Halt> {
    let lowered = around.product.lower(owner, record, around.observed)?;
    let objects = lowered.all_objects();
    let stale = prune::stale(around.observed.watched, owner, &objects).into_iter();
    let (jsons, removed) =
        (objects.iter().map(|object| &object.json), stale.map(|write| write.object));
    let change =
        Change::of_resource(owner.json, jsons, &lowered.inputs, removed.collect(), around.config);
    Ok((lowered, change))
}

/// Plans what follows once the writes of `plan` are made: the status, and deleting what is no longer needed.
pub(super) fn report(
    product: &mut dyn Product,
    owner: &Owner,
    plan: &Plan,
    observed: Observed,
) -> Result<Report, Halt> {
    let record = match &plan.unsaved {
        Some(refusal) => Record::unsaved(refusal),
        None => Record::read(observed, owner)?,
    };
    let (applied, refusal) = (plan.applied.as_ref(), plan.refusal.as_ref());
    let is_stopped = applied.is_none() || refusal.is_some();
    let revoked = if is_stopped { accounts::revoke_foreign(observed, owner)? } else { Vec::new() };
    let outcome = Outcome { applied, refusal, deferred: plan.deferred.as_ref(), record: &record };
    let mut report = product.report(owner, &outcome, observed)?;
    if let Some(applied) = applied {
        let deletions =
            prune::due(observed.watched, owner, applied, &plan.making_way, &report.progress);
        report.writes.extend(owner.announce(deletions));
        report.writes.extend(pod_ownership::give_up(observed, owner)?);
    }
    report.writes.extend(revoked);
    let rechecks = [
        report.recheck,
        applied.and_then(|applied| applied.recheck),
        refusal.and_then(|refusal| refusal.recheck),
    ];
    Ok(Report { recheck: rechecks.into_iter().flatten().min(), ..report })
}
