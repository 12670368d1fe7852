//! Lowers a resource in a cluster, looking up what it asks for until it asks for nothing new.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_plan::{
    Halt, Observed, Owner, Record, Refusal, Snapshot, Watched, Write, all, all_flat, controller_of,
    namesakes, refusal_of,
};
use portwarden_product::{Lowered, Role};
use portwarden_workload::{Fault, RenderedObject, text_of};
use serde_json::{Value, json};

use super::{TABLE, balancer, catalogue::Catalogue, inputs, ledger::Keeper};
use crate::{
    Bundle, ParentKind, Wanted,
    config::{Outcome, Verdict},
};

/// What the status needs of a lowering.
pub(super) struct Details {
    /// The revision of the catalogue that it saw.
    pub revision: u64,
    pub verdicts: Vec<Verdict>,
    pub remarks: Vec<String>,
    /// What a pod said, if the program rejects the resource's own share of the config.
    pub own_rejection: Option<String>,
}

pub(super) fn lower(
    catalogue: &Catalogue,
    kind: ParentKind,
    owner: &Owner,
    record: &Record,
    observed: Observed,
) -> Result<Lowered, Halt> {
    let keeper = Keeper { kind, owner, observed, vitals: catalogue.pods_of(&owner.id) };
    let mut lowering = Lowering::start(catalogue, &keeper, record)?;
    let mut bundle = lowering.render()?;
    if lowering.wanted.proposal.is_some()
        && keeper.learn(&mut lowering.known.config.ledger, &bundle)
    {
        bundle = lowering.render()?;
    }
    let (writes, recheck) = lowering.plan_user_secrets(&mut bundle)?;
    leave_out_undefined(observed.watched, &mut bundle);
    balancer::wait_for(owner, observed, &mut bundle)?;
    let inputs = lowering.config_maps()?;
    let ledger = &mut lowering.known.config.ledger;
    let retry = match &lowering.wanted.proposal {
        Some(proposal) => keeper.record(ledger, proposal, &mut bundle)?,
        None => None,
    };
    let details = Details {
        revision: catalogue.revision,
        remarks: bundle.remarks(),
        verdicts: bundle.verdicts,
        own_rejection: ledger.own_rejection().map(str::to_owned),
    };
    Ok(Lowered {
        objects: bundle.objects,
        units: bundle.units,
        inputs,
        // They keep the generated passwords, so they go before the config that has those.
        writes,
        recheck: recheck.into_iter().chain(retry).min(),
        details: Some(Box::new(details)),
    })
}

struct Lowering<'a> {
    api: &'a Snapshot,
    kind: ParentKind,
    resource: &'a Value,
    known: crate::Observed,
    /// What the last rendering asked for.
    wanted: Wanted,
}

impl<'a> Lowering<'a> {
    fn start(catalogue: &Catalogue, keeper: &Keeper<'a>, record: &Record) -> Result<Self, Halt> {
        let (Keeper { kind, owner, .. }, api) = (keeper, keeper.observed.api);
        let mut known = catalogue.observed(*kind);
        let (namespace, ledger) = (api.namespace(owner.namespace()), keeper.load());
        // Starting with what was read before usually saves rendering twice.
        known.config.inputs.extend(api.likely_inputs()?);
        (known.surroundings.namespace, known.config.ledger, known.config.entropy) =
            (namespace?, ledger?, api.entropy);
        // A program keeps the version that it runs. That of a live controller may be somebody's edit or rollback.
        for controller in record.controllers() {
            let (kind, name) =
                (text_of(&controller["kind"]), text_of(&controller["metadata"]["name"]));
            known.controllers.insert(owner.id.sibling(kind, name), Some(controller.clone()));
        }
        Ok(Self { api, kind: *kind, resource: owner.json, known, wanted: Wanted::default() })
    }

    fn render(&mut self) -> Result<Bundle, Halt> {
        loop {
            let (outcome, wanted) = self.kind.render(self.resource, &self.known);
            let unread =
                wanted.controllers.iter().filter(|name| !self.known.controllers.contains_key(name));
            let controllers = all(unread.map(|name| Ok((name.clone(), running(self.api, name)?))));
            let has_new_inputs = inputs::load(self.api, &mut self.known.config, &wanted.inputs)?;
            let controllers = controllers?;
            if controllers.is_empty() && !has_new_inputs {
                self.wanted = wanted;
                return outcome.map_err(|faults| Refusal::of_faults(&faults).into());
            }
            self.known.controllers.extend(controllers);
        }
    }

    /// One user's trouble with its Secret must not stop the others, so `bundle` is rendered again without that user.
    /// Also returns how soon to try it again.
    fn plan_user_secrets(
        &mut self,
        bundle: &mut Bundle,
    ) -> Result<(Vec<Write>, Option<Duration>), Halt> {
        let (mut refused, mut recheck) = (Vec::new(), None);
        loop {
            let plan = |secret| refusal_of(inputs::user_secret_writes(self.api, secret));
            let planned = all(bundle.user_secrets.iter().map(plan))?;
            let (mut writes, before) = (Vec::new(), refused.len());
            for (secret, planned) in bundle.user_secrets.iter().zip(planned) {
                match planned {
                    Ok(planned) => writes.extend(planned),
                    Err(refusal) => {
                        recheck = recheck.or(refusal.recheck);
                        refused.extend(self.drop_user(secret, refusal));
                    }
                }
            }
            if refused.len() == before {
                bundle.verdicts.extend(refused);
                return Ok((writes, recheck));
            }
            *bundle = self.render()?;
        }
    }

    fn drop_user(&mut self, secret: &Secret, refusal: Refusal) -> Option<Verdict> {
        let (user, children) =
            (secret.owner_references().first()?, &mut self.known.config.children);
        let user = ObjectRef::new(&user.kind, secret.metadata.namespace.as_deref(), &user.name);
        let child =
            children.swap_remove(children.iter().position(|child| child.id.reference() == user)?);
        let help = "or set disable_secret_creation";
        let fault = Fault::invalid("/metadata/name", refusal.message, help);
        Some(child.verdict(Outcome::Refused(vec![fault])))
    }

    fn config_maps(&self) -> Result<Vec<Object>, Halt> {
        let wanted = self.wanted.inputs.iter().filter(|input| input.kind == "ConfigMap");
        all_flat(wanted.map(|input| self.api.input(input)))
    }
}

/// The controller whose version a program is to keep. While its mode changes, that is one of another kind, and while
/// a StatefulSet is recreated, a pod stands in for it.
fn running(api: &Snapshot, controller: &ObjectRef) -> Result<Option<Value>, Halt> {
    let (controllers, pod) = namesakes(api, controller)?;
    let orphan = pod.filter(|pod| controller_of(&pod.metadata).is_none());
    let live = controllers.first().map(|live| json!(live));
    Ok(live.or_else(|| orphan.map(|pod| json!({"spec": {"template": pod}}))))
}

fn leave_out_undefined(watched: &Watched, bundle: &mut Bundle) {
    let is_undefined = |object: &mut RenderedObject| {
        let name = &object.reference().kind;
        let mut kinds = TABLE.kinds_with(Role::Child);
        kinds.any(|kind| kind.is_custom && kind.api.kind == *name)
            && !watched.defined_kinds.contains(name)
    };
    let left_out = bundle.objects.extract_if(.., is_undefined);
    let notes = left_out
        .map(|object| format!("{} is left out, as its CRD was not found", object.reference()));
    bundle.notes.extend(notes);
}
