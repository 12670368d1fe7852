//! Lowers a resource, looking up what it asks for until it asks for nothing new.

mod isolation;

use std::{collections::BTreeSet, time::Duration};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{Client, ResourceExt};
use portwarden_manifest::Object;
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::{
    API_VERSION, Bundle, Observed, ParentKind, Wanted,
    config::{self, Lookup, Outcome, Proposal, Verdict},
};
use portwarden_workload::{Fault, FaultKind, Input, InputKind, RenderedObject};
use serde_json::{Value, json};

use super::UPSTREAM;
use crate::{
    kinds,
    workload::{
        State,
        memory::Place,
        observe,
        owner::{Owner, controller_of},
        plan,
        refusal::{Halt, Refusal},
        write::Write,
    },
};

pub(super) const CONCURRENT_READS: usize = 16;

pub(super) struct Lowered {
    pub bundle: Bundle,
    /// Those that were read, for the rules.
    pub config_maps: Vec<Object>,
    /// The writes to the Secrets `vmuser-NAME`, tried already.
    pub user_secrets: Vec<Write>,
    /// How soon to try again a user whose Secret could not be written, or a rejected child.
    pub recheck: Option<Duration>,
    /// What a pod said, if the program rejects the resource's own share of the config.
    pub own_rejection: Option<String>,
}

pub(super) async fn lower(
    state: &State,
    kind: ParentKind,
    owner: &Owner<'_>,
    mut observed: Observed,
) -> Result<Lowered, Halt> {
    let mut entropy = [0; 32];
    observed.config.entropy = getrandom::fill(&mut entropy).ok().map(|()| entropy);
    let namespace = owner.id.namespace.as_deref().unwrap_or_default();
    observed.namespace = observe::namespace(&state.context.client, namespace).await?;
    observed.config.ledger = isolation::load(&state.context.client, kind, owner).await?;
    let mut lowering =
        Lowering { state, kind, owner, observed, config_maps: Vec::new(), proposal: None };
    // What it read last time is likely all that it needs, which saves rendering twice.
    let known = state.memory().inputs_of(&owner.id);
    lowering
        .read(known.into_iter().map(|(namespace, input)| Lookup { namespace, input }).collect())
        .await?;

    let (mut refused, mut recheck) = (Vec::new(), None);
    let mut bundle = lowering.render().await?;
    if lowering.learn(&bundle) {
        bundle = lowering.render().await?;
    }
    loop {
        let (mut user_secrets, before) = (Vec::new(), refused.len());
        for secret in &bundle.user_secrets {
            let planned =
                plan_user_secret(&state.context.client, secret, &lowering.observed.config).await;
            match state.sift(&owner.id, planned)? {
                Ok(writes) => user_secrets.extend(writes),
                Err(refusal) => {
                    recheck = recheck.or(refusal.recheck);
                    refused.extend(lowering.drop_user(secret, refusal));
                }
            }
        }
        if refused.len() == before {
            bundle.verdicts.extend(refused);
            leave_out_undefined(state, &mut bundle);
            let retry = lowering.record(&mut bundle).await?;
            return Ok(Lowered {
                bundle,
                own_rejection: lowering.observed.config.ledger.own_rejection().map(str::to_owned),
                config_maps: lowering.config_maps,
                user_secrets,
                recheck: recheck.into_iter().chain(retry).min(),
            });
        }
        bundle = lowering.render().await?;
    }
}

struct Lowering<'a> {
    state: &'a State,
    kind: ParentKind,
    owner: &'a Owner<'a>,
    observed: Observed,
    config_maps: Vec<Object>,
    /// That of the last rendering.
    proposal: Option<Proposal>,
}

impl Lowering<'_> {
    async fn render(&mut self) -> Result<Bundle, Halt> {
        loop {
            let (outcome, Wanted { inputs, mut controllers, proposal }) =
                self.kind.render(self.owner.json, &self.observed);
            let unread: Vec<_> = inputs
                .iter()
                .filter(|lookup| !self.observed.config.inputs.contains_key(lookup))
                .cloned()
                .collect();
            controllers.retain(|controller| !self.observed.controllers.contains_key(controller));
            if unread.is_empty() && controllers.is_empty() {
                // A user's Secret is put back when somebody changes it.
                let secrets = outcome.iter().flat_map(|bundle| &bundle.user_secrets);
                let secrets = secrets.map(|secret| {
                    (secret.namespace().unwrap_or_default(), Input::secret(&secret.name_any()))
                });
                self.state
                    .memory()
                    .set_inputs(&self.owner.id, places(&inputs).chain(secrets).collect());
                self.proposal = proposal;
                return outcome.map_err(|faults| Refusal::of_faults(&faults).into());
            }
            self.read(unread).await?;
            for controller in controllers {
                let found = running(&self.state.context.client, &controller).await?;
                self.observed.controllers.insert(controller, found);
            }
        }
    }

    async fn read(&mut self, lookups: Vec<Lookup>) -> kube::Result<()> {
        // Before reading, so that no change falls between the read and the watch.
        let all: BTreeSet<_> = places(self.observed.config.inputs.keys().chain(&lookups)).collect();
        self.state.memory().set_inputs(&self.owner.id, all);
        let client = &self.state.context.client;
        let reads = stream::iter(lookups).map(|lookup| async move {
            observe::read_input(client, &lookup.namespace, &lookup.input)
                .await
                .map(|object| (lookup, object))
        });
        for (lookup, object) in reads.buffered(CONCURRENT_READS).try_collect::<Vec<_>>().await? {
            let contents = object.as_ref().map(portwarden_engine::contents);
            self.config_maps.extend(object.filter(|_| lookup.input.kind == InputKind::ConfigMap));
            self.observed.config.inputs.insert(lookup, contents);
        }
        Ok(())
    }

    /// One user's trouble with its Secret must not stop the others.
    fn drop_user(&mut self, secret: &Secret, refusal: Refusal) -> Option<Verdict> {
        let (user, children) =
            (secret.owner_references().first()?, &mut self.observed.config.children);
        let index = children.iter().position(|child| {
            let id = &child.id;
            id.kind.as_str() == user.kind
                && id.name == user.name
                && Some(&id.namespace) == secret.metadata.namespace.as_ref()
        })?;
        let child = children.swap_remove(index);
        let fault = Fault::new(
            FaultKind::Invalid,
            "/metadata/name",
            refusal.message,
            "or set disable_secret_creation",
        );
        Some(Verdict {
            child: child.id.clone(),
            generation: child.generation,
            outcome: Outcome::Refused(vec![fault]),
        })
    }
}

fn places<'a>(lookups: impl IntoIterator<Item = &'a Lookup>) -> impl Iterator<Item = Place> {
    lookups.into_iter().map(|lookup| (lookup.namespace.clone(), lookup.input.clone()))
}

/// The Secret belongs to its VMUser, which may be in another namespace than the VMAuth.
pub(super) async fn plan_user_secret(
    client: &Client,
    secret: &Secret,
    observed: &config::Observed,
) -> Result<Vec<Write>, Halt> {
    let Some(user) = secret.owner_references().first() else { return Ok(Vec::new()) };
    let metadata =
        json!({"namespace": secret.metadata.namespace, "name": user.name, "uid": user.uid});
    let user = json!({"apiVersion": user.api_version, "kind": user.kind, "metadata": metadata});
    let rendered = RenderedObject::beside("vmuser", json!(secret), Vec::new());
    let writes = plan::plan(client, &Owner::new(&user, Some(&UPSTREAM)), &[&rendered]).await?;

    // A generated password was read from this very Secret. If that has gone or changed since, writing it would undo a
    // rotation. The change wakes us again, and a deletion from here on fails the write, which names the UID.
    let (namespace, name) = (secret.namespace().unwrap_or_default(), secret.name_any());
    let lookup = Lookup { namespace, input: Input::secret(&name) };
    if let Some(read) = observed.inputs.get(&lookup).filter(|_| !writes.is_empty()) {
        let live = observe::read_input(client, &lookup.namespace, &lookup.input).await?;
        let live = live.as_ref().map(portwarden_engine::contents);
        if live.as_ref().map(|live| &live.data) != read.as_ref().map(|read| &read.data) {
            return Err(Halt::NotItsTurn);
        }
    }
    Ok(writes)
}

/// The controller whose version a program is to keep. While its mode changes, that is one of another kind, and while
/// a StatefulSet is made anew, a pod stands in for it.
async fn running(client: &Client, controller: &ObjectRef) -> kube::Result<Option<Value>> {
    let others = kinds::controllers()
        .map(|resource| resource.kind)
        .into_iter()
        .filter(|kind| *kind != controller.kind);
    for kind in [controller.kind.clone()].into_iter().chain(others) {
        let candidate = ObjectRef::new(&kind, controller.namespace.as_deref(), &controller.name);
        if let Some(found) = observe::child(client, &candidate).await? {
            return Ok(Some(json!(found)));
        }
    }
    let pods = kinds::plain_api::<Pod>(client, controller.namespace.as_deref().unwrap_or_default());
    let pod = pods.get_opt(&format!("{}-0", controller.name)).await?;
    let left_behind = pod.filter(|pod| controller_of(&pod.metadata).is_none());
    Ok(left_behind.map(|pod| json!({"spec": {"template": pod}})))
}

fn leave_out_undefined(state: &State, bundle: &mut Bundle) {
    let memory = state.memory();
    let is_undefined = |object: &mut RenderedObject| {
        object.json["apiVersion"] == API_VERSION
            && !memory.custom_children.contains(&object.reference().kind)
    };
    let left_out = bundle.objects.extract_if(.., is_undefined);
    bundle.notes.extend(
        left_out
            .map(|object| format!("{} is left out, as its CRD was not found", object.reference())),
    );
}
