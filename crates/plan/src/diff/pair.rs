//! One rendered object, and the live one of its name.

use kube::{ResourceExt, api::DynamicObject, core::Status};
use portwarden_model::ObjectRef;
use portwarden_workload::RenderedObject;
use serde_json::{Value, json};

use super::{displaced, drift};
use crate::{
    managed_fields::HASH_ANNOTATION,
    owner::{Owner, is_controller},
    refusal::Halt,
    snapshot::{Request, Snapshot},
    takeover::Predecessor,
    write::{Action, Write},
};

pub(super) struct Pair<'a> {
    pub api: &'a Snapshot,
    pub object: ObjectRef,
    pub desired: Value,
    pub live: Option<&'a DynamicObject>,
}

impl<'a> Pair<'a> {
    pub fn new(api: &'a Snapshot, owner: &Owner, rendered: &RenderedObject) -> Result<Self, Halt> {
        let object = rendered.reference();
        let live = api.get(&object)?;
        let mut desired = rendered.json.clone();
        desired["metadata"]["annotations"][HASH_ANNOTATION] = json!(rendered.hash());
        owner.mark(&mut desired);
        // An autoscaler decides a count that is left out. Giving the field up would reset it to 1.
        if let Some(count) = live.and_then(|live| live.data["spec"].get("replicas"))
            && is_controller(&object.kind)
            && desired["spec"]["replicas"].is_null()
        {
            desired["spec"]["replicas"] = count.clone();
        }
        Ok(Self { api, object, desired, live })
    }

    pub fn apply(&self) -> Write {
        Write::to(&self.object, self.live, Action::Apply(self.desired.clone()))
    }

    /// Whether the object needs an apply, by a dry run unless it plainly does not.
    pub fn needs_apply(&self) -> Result<Result<bool, &'a Status>, Halt> {
        let live = json!(self.live);
        if drift::is_subset(&self.desired, &live) {
            return Ok(Ok(false));
        }
        let applied = self.api.dry_run(&self.apply(), self.live)?;
        Ok(applied.map(|applied| {
            live.is_null() || drift::needs_write(&self.desired, &live, &json!(applied))
        }))
    }

    /// Whether the API server would take the rendered object, if no other had its name.
    pub fn try_as_new(&self) -> Result<(), Halt> {
        match self.api.ask(Request::DryCreate(self.object.clone(), self.desired.clone()))? {
            // The name is looked up last, after validation and admission have passed.
            Err(status) if !status.is_already_exists() => {
                Err(self.api.rejection(&self.object, status))
            }
            _ => Ok(()),
        }
    }

    /// Makes the fields of another operator ours. Its sidecar and ports would otherwise stay.
    pub fn take_over_from(&mut self, predecessor: &Predecessor) -> Result<(), Halt> {
        let Some(live) = self.live else { return Ok(()) };
        let Some(entries) = predecessor.handed_over(&json!(live.managed_fields())) else {
            return Ok(());
        };
        // Elsewhere it goes with the first apply, but a StatefulSet may have to be recreated before that.
        let mut finalizers = live.finalizers().to_vec();
        finalizers
            .retain(|name| self.object.kind != "StatefulSet" || name != predecessor.finalizer);
        self.take_fields(&entries, &finalizers)
    }

    /// Makes the fields that others have put in place of ours our own, so that the next apply removes them.
    pub fn take_displacing_fields(&mut self) -> Result<(), Halt> {
        match displaced::reclaim(&self.desired, &json!(self.live)).zip(self.live) {
            Some((entries, live)) => self.take_fields(&entries, live.finalizers()),
            None => Ok(()),
        }
    }

    /// The same for others' fields next to those that `status` calls invalid. Returns whether there were any.
    pub fn take_fields_around(&mut self, status: &Status) -> Result<bool, Halt> {
        // What others have written to a claim binds it to its volume.
        if !status.is_invalid() || self.object.kind == "PersistentVolumeClaim" {
            return Ok(false);
        }
        let causes = status.details.iter().flat_map(|details| &details.causes);
        let invalid = causes.map(|cause| cause.field.as_str());
        let entries = displaced::reclaim_around(&self.desired, &json!(self.live), invalid);
        let Some((entries, live)) = entries.zip(self.live) else { return Ok(false) };
        // If it is valid as a new object, then it is invalid only together with what others have added.
        self.try_as_new()?;
        self.take_fields(&entries, live.finalizers())?;
        Ok(true)
    }

    fn take_fields(&mut self, entries: &[Value], finalizers: &[String]) -> Result<(), Halt> {
        // Without its hash the object is applied, even if it has all that we want.
        let patch = json!({"metadata": {
            "resourceVersion": self.live.and_then(ResourceExt::resource_version),
            "managedFields": entries,
            "finalizers": finalizers,
            "annotations": {HASH_ANNOTATION: null},
        }});
        let write = Write::to(&self.object, self.live, Action::Merge(patch));
        let answer = self.api.ask(Request::TakeFields(write))?;
        self.live = answer.map_err(|status| self.api.rejection(&self.object, status))?.first();
        Ok(())
    }
}
