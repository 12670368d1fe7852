//! The trait that every product implements.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use portwarden_model::ObjectRef;
use portwarden_plan::{Halt, Observed, Owner, Progress, Record, Refusal, Wait, Write};
use serde_json::Value;

use crate::{documents::Documents, expansion::Expansion, lowered::Lowered};

/// The behaviour of a product. No method does I/O.
///
/// One that only checks files needs [`Self::expand`] alone: the operator calls the rest only for the kinds that its
/// [`Table`](crate::Table) lists as resources or inputs.
pub trait Product: Send {
    /// Adds what its resources among the documents stand for, or why they are refused.
    fn expand(&self, documents: &Documents, expansion: &mut Expansion);

    /// Takes in one of its resources or inputs, or its deletion. Returns the other resources that this can affect.
    fn see(&mut self, _object: &ObjectRef, _json: Option<&Value>) -> Vec<ObjectRef> {
        Vec::new()
    }

    /// Turns a resource into `Workload`s. The reconciler judges them, and plans and makes the writes.
    fn lower(
        &self,
        _owner: &Owner,
        _record: &Record,
        _observed: Observed,
    ) -> Result<Lowered, Halt> {
        Ok(Lowered::default())
    }

    /// What still counts of a resource whose spec is refused.
    fn fallback(&self, _resource: &Value) -> Fallback {
        Fallback::default()
    }

    /// Plans the status of a resource, after the writes for its spec are made.
    fn report(
        &mut self,
        _owner: &Owner,
        _outcome: &Outcome,
        _observed: Observed,
    ) -> Result<Report, Halt> {
        Ok(Report::default())
    }

    /// The writes that bring the status of its inputs up to date.
    fn input_statuses(&self, _now: Timestamp) -> Vec<Write> {
        Vec::new()
    }
}

/// The parts of a refused spec that apply to the last accepted one.
#[derive(Default)]
pub struct Fallback {
    /// JSON pointers to the fields that scale it.
    pub counts: Vec<String>,
    /// The replicas for every controller, if not even the accepted spec can be rendered.
    pub replicas: Option<i64>,
    /// The fields to remove from the accepted spec.
    pub unset: &'static [&'static str],
}

/// What became of a resource's spec. With neither `applied` nor `refusal`, the resource is paused.
pub struct Outcome<'a> {
    /// What was applied: the spec, or the last accepted one.
    pub applied: Option<&'a Lowered>,
    /// Why the spec was not.
    pub refusal: Option<&'a Refusal>,
    /// Why some of what was applied has not been written yet.
    pub deferred: Option<&'a Wait>,
    /// The last accepted spec.
    pub record: &'a Record,
}

/// What a product says of a resource.
#[derive(Default)]
pub struct Report {
    /// Its status, Events, and whatever else must be written whether or not the spec is applied.
    pub writes: Vec<Write>,
    /// That of all its pods. What old pods may still need is deleted only when it is complete.
    pub progress: Progress,
    /// The value of its `workload_ready` metric, if it has one.
    pub is_ready: Option<bool>,
    /// How soon to look again, if no watch would tell.
    pub recheck: Option<Duration>,
}
