//! Renders a resource.

use k8s_openapi::api::core::v1::Secret;
use portwarden_product::Unit;
use portwarden_workload::{Contents, Fault, RenderedObject, WorkloadStatus, render, text_of};
use serde_json::{Value, json};

use crate::{
    Observed, ParentKind, Wanted,
    component::Lowered,
    config::{Generated, Kind, Outcome, Selectors, Verdict},
    context::Context,
    kinds::describe,
    read::{LENIENT, STRICT},
};

/// Holds what a `Workload` keeps in its status, as upstream's CRDs have no such field.
const SIDECAR_ANNOTATION: &str = "portwarden.dev/sidecar";

/// All that a resource renders to. It has no `Debug`, as its Secrets hold credentials.
pub struct Bundle {
    /// The objects around the `Workload`s, to be written before them.
    pub objects: Vec<RenderedObject>,
    /// The `Workload`s in the order in which they roll.
    pub units: Vec<Unit>,
    /// What was left out or could not be looked up, and warnings.
    pub notes: Vec<String>,
    /// What became of each scrape, rule and user that it selects.
    pub verdicts: Vec<Verdict>,
    /// The Secrets `vmuser-NAME`, which belong to their users.
    pub user_secrets: Vec<Secret>,
}

impl Bundle {
    /// The notes, and a line for each child that is left out or kept at an earlier version.
    pub fn remarks(&self) -> Vec<String> {
        let left_out = |verdict: &Verdict| {
            let is_kept = matches!(verdict.outcome, Outcome::Rejected { keeps_last: true, .. });
            let fate = if is_kept { "is not updated" } else { "is left out" };
            Some(format!("{} {fate}: {}", verdict.child, verdict.outcome.obstacle()?))
        };
        self.notes.iter().cloned().chain(self.verdicts.iter().filter_map(left_out)).collect()
    }

    /// Every object but the users' Secrets, in the order in which to apply them.
    pub fn all_objects(&self) -> impl Iterator<Item = &RenderedObject> {
        self.objects.iter().chain(self.units.iter().flat_map(|unit| &unit.rendered.objects))
    }
}

impl ParentKind {
    /// Lowers and renders a resource of this kind, or says everything that is wrong with it.
    pub fn render(self, json: &Value, observed: &Observed) -> (Result<Bundle, Vec<Fault>>, Wanted) {
        let mut context = Context::new(self, json, observed);
        let components = describe(json, &STRICT, &mut context);
        if context.has_own_account() {
            let metadata = json!({"name": context.account(), "labels": context.selector(&self.as_str().to_lowercase())});
            let account =
                json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
            context.objects.insert(0, (account, "/metadata/name".to_owned()));
        }
        let revision = revision(&json["metadata"]);
        let workloads: Vec<_> = components
            .into_iter()
            .flat_map(|component| component.lower(&mut context, &revision))
            .collect();
        let units = workloads
            .into_iter()
            .filter_map(|lowered| render_unit(&mut context, lowered))
            .collect();
        let wanted = context.wanted.take();
        (finish(context, units), wanted)
    }

    /// Which children can affect a resource of this kind. If it is paused or faulty, an earlier spec may be in use, so
    /// that is every child of the kinds that it has selectors for.
    pub fn selectors(self, json: &Value) -> Selectors {
        let observed = Observed::default();
        let mut context = Context::new(self, json, &observed);
        describe(json, &STRICT, &mut context);
        if context.faults.is_empty() && !context.resource.paused {
            return context.config.selectors;
        }
        Selectors::all_of(Kind::ALL.iter().copied().filter(|kind| self.selects(*kind)))
    }

    /// The controllers that upstream's operator would make of it, as far as ports go. Unsupported fields are ignored.
    pub fn as_upstream_runs_it(self, json: &Value) -> Vec<RenderedObject> {
        let observed = Observed::default();
        let mut context = Context::new(self, json, &observed);
        let components = describe(json, &LENIENT, &mut context);
        components.iter().flat_map(|component| component.as_upstream_runs_it(&context)).collect()
    }
}

/// The generation restarts when a resource is recreated, so a part of the UID is included.
fn revision(metadata: &Value) -> String {
    let uid = text_of(&metadata["uid"]).chars();
    let uid: String = uid.filter(char::is_ascii_alphanumeric).take(5).collect();
    format!("{uid}{}", metadata["generation"].as_i64().unwrap_or(1))
}

fn render_unit(context: &mut Context, mut lowered: Lowered) -> Option<Unit> {
    let workload = &mut lowered.workload;
    let running = context.running(workload.spec.mode, workload.metadata.name.as_deref()?);
    let pin = running
        .and_then(|controller| controller["metadata"]["annotations"][SIDECAR_ANNOTATION].as_str());
    let sidecar = pin.and_then(|pin| serde_json::from_str(pin).ok());
    workload.status = Some(WorkloadStatus { sidecar, ..WorkloadStatus::default() });
    let observed = portwarden_workload::Observed {
        inputs: workload
            .inputs()
            .into_iter()
            .filter_map(|input| Some((input.clone(), context.input_or_generated(&input)?.cloned())))
            .collect(),
        ..context.observed.surroundings.clone()
    };
    let mut rendered = match render(&lowered.workload, &observed) {
        Ok(rendered) => rendered,
        Err(faults) => {
            let traced = |fault: Fault| Fault { field: lowered.origin(&fault.field), ..fault };
            context.faults.extend(faults.into_iter().map(traced));
            return None;
        }
    };
    rendered.objects.iter_mut().for_each(|object| object.trace(|pointer| lowered.origin(pointer)));
    rendered.objects.iter_mut().for_each(|object| lowered.amend(&mut object.json));
    rendered.notes.drain(..).for_each(|note| context.note(note));
    let annotations = &mut rendered.objects.last_mut()?.json["metadata"]["annotations"];
    let pin = rendered.sidecar.as_ref().map(|pin| (SIDECAR_ANNOTATION, json!(pin).to_string()));
    for (key, value) in [lowered.annotation].into_iter().chain(pin) {
        annotations[key] = json!(value);
    }
    let sources = lowered.workload.spec.config_sources();
    let config = sources.iter().try_fold(Contents::default(), |mut all, source| {
        all.data.extend(observed.inputs.get(source)?.as_ref()?.data.clone());
        Some(all)
    });
    Some(Unit {
        config: config.filter(|_| !sources.is_empty()),
        workload: lowered.workload,
        rendered,
    })
}

fn finish(mut context: Context, mut units: Vec<Unit>) -> Result<Bundle, Vec<Fault>> {
    if !context.faults.is_empty() {
        // Each shard has the same faults.
        return Err(Fault::distinct(context.faults));
    }
    let group = context.group();
    let beside = |(mut json, field): (Value, String)| {
        if !text_of(&json["kind"]).starts_with("Cluster") {
            json["metadata"]["namespace"] = json!(context.written_namespace);
        }
        RenderedObject::beside(&group, json, vec![(String::new(), field)])
    };
    let mut objects: Vec<_> =
        std::mem::take(&mut context.objects).into_iter().map(beside).collect();
    let managed = &context.resource.managed_metadata;
    for object in
        objects.iter_mut().chain(units.iter_mut().flat_map(|unit| &mut unit.rendered.objects))
    {
        for (place, entries) in [("labels", &managed.labels), ("annotations", &managed.annotations)]
        {
            // A label would add its rules to every role that aggregates by that label, such as `view`.
            if place == "labels" && object.json["kind"] == "ClusterRole" {
                continue;
            }
            for (key, value) in entries {
                let slot = &mut object.json["metadata"][place][key];
                if slot.is_null() {
                    *slot = json!(value);
                }
            }
        }
    }
    if context.resource.paused {
        context.note("it is paused, so the operator writes none of its objects".to_owned());
    }
    let Context { notes, config: Generated { verdicts, user_secrets, .. }, .. } = context;
    Ok(Bundle { objects, units, notes, verdicts, user_secrets })
}
