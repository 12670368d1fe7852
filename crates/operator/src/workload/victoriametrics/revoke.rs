//! Keeps the logins of a VMAuth current while it is paused or refused, and so keeps the rest of its config.
//!
//! A large config is cut into parts, which cannot be written at once. So the new parts go to a journal first, and
//! whenever the operator stops, either the journal or the config itself is whole.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams},
};
use portwarden_model::ObjectRef;
use portwarden_victoriametrics::{
    ParentKind, auth_secret_name,
    config::{AUTH_FILE, Lookup, Observed, Parent, PublishedUsers, Revision},
};
use portwarden_workload::Input;
use serde_json::json;

use super::lower::{CONCURRENT_READS, plan_user_secret};
use crate::{
    events::Level,
    kinds,
    workload::{
        State, observe,
        owner::Owner,
        refusal::Halt,
        write::{self, FIELD_MANAGER},
    },
};

/// One Secret's share of the compressed config.
struct Part {
    secret: String,
    key: String,
    bytes: Vec<u8>,
}

/// Does nothing for the other kinds.
pub(super) async fn old_logins(state: &State, owner: &Owner<'_>) -> Result<(), Halt> {
    if owner.id.kind != ParentKind::VMAuth.as_str() {
        return Ok(());
    }
    let namespace = owner.id.namespace.as_deref().unwrap_or_default();
    let store =
        Store { secrets: kinds::plain_api::<Secret>(&state.context.client, namespace), owner };
    let (parts, Some(published)) = store.open().await? else { return Ok(()) };
    let image_tag = running_tag(state, owner).await?;
    let parent = Parent::without_files(namespace, &owner.id.name, &image_tag);
    let (observed, _) =
        state.victoriametrics.catalogue().observed(ParentKind::VMAuth, &state.context);
    let mut reviser = Reviser { state, owner, published, parent, observed: observed.config };

    reviser.write_user_secrets().await?;
    let Some(new_parts) = reviser.revise().await?.parts else { return Ok(()) };
    store.replace(&parts, &new_parts).await?;
    let message = format!("updated the logins in Secret {}", auth_secret_name(&owner.id.name));
    state.context.events.publish(owner.regarding(), Level::Normal, "Applied", &message).await;
    Ok(())
}

/// The spec may name a version that does not run yet.
async fn running_tag(state: &State, owner: &Owner<'_>) -> kube::Result<String> {
    let name = format!("vmauth-{}", owner.id.name);
    let deployment = ObjectRef::new("Deployment", owner.id.namespace.as_deref(), &name);
    let deployment = json!(observe::child(&state.context.client, &deployment).await?);
    let containers = deployment["spec"]["template"]["spec"]["containers"].as_array();
    let vmauth = containers.into_iter().flatten().find(|container| container["name"] == "vmauth");
    let image = vmauth.and_then(|container| container["image"].as_str()?.split('@').next());
    Ok(image.and_then(|image| image.rsplit(':').next()).unwrap_or_default().to_owned())
}

struct Reviser<'a> {
    state: &'a State,
    owner: &'a Owner<'a>,
    published: PublishedUsers,
    parent: Parent<'a>,
    observed: Observed,
}

impl Reviser<'_> {
    /// Only this step makes up passwords, so the config never has one that its user's Secret lacks.
    async fn write_user_secrets(&mut self) -> Result<(), Halt> {
        let (client, mut entropy) = (&self.state.context.client, [0; 32]);
        self.observed.entropy = getrandom::fill(&mut entropy).ok().map(|()| entropy);
        for secret in self.revise().await?.user_secrets {
            let planned =
                self.state.sift(&self.owner.id, plan_user_secret(client, &secret).await)?;
            for write in planned.unwrap_or_default() {
                write::perform(client, &write, false).await?;
                let namespace = secret.namespace().unwrap_or_default();
                let input = Input::secret(&secret.name_any());
                self.observed.inputs.remove(&Lookup { namespace, input });
            }
        }
        self.observed.entropy = None;
        Ok(())
    }

    /// Revises the config, looking up what that asks for until it asks for nothing new.
    async fn revise(&mut self) -> kube::Result<Revision> {
        loop {
            let revision = self.published.revise(&self.parent, &self.observed);
            let mut unread = revision.wanted.clone();
            unread.retain(|lookup| !self.observed.inputs.contains_key(lookup));
            if unread.is_empty() {
                return Ok(revision);
            }
            self.read(unread).await?;
        }
    }

    async fn read(&mut self, lookups: BTreeSet<Lookup>) -> kube::Result<()> {
        // Before reading, so that no change falls between the read and the watch.
        let mut watched = self.state.memory().inputs_of(&self.owner.id);
        watched
            .extend(lookups.iter().map(|lookup| (lookup.namespace.clone(), lookup.input.clone())));
        self.state.memory().set_inputs(&self.owner.id, watched);
        let client = &self.state.context.client;
        let reads = stream::iter(lookups).map(|lookup| async move {
            let object = observe::read_input(client, &lookup.namespace, &lookup.input).await;
            object.map(|object| (lookup, object.as_ref().map(portwarden_engine::contents)))
        });
        self.observed
            .inputs
            .extend(reads.buffered(CONCURRENT_READS).try_collect::<Vec<_>>().await?);
        Ok(())
    }
}

/// The Secrets that hold one VMAuth's config.
struct Store<'a> {
    secrets: Api<DynamicObject>,
    owner: &'a Owner<'a>,
}

impl Store<'_> {
    /// Reads the config, and finishes a replacement that was cut short.
    async fn open(&self) -> kube::Result<(Vec<Part>, Option<PublishedUsers>)> {
        let (first, mut parts) = (auth_secret_name(&self.owner.id.name), Vec::new());
        let further = (1_usize..).map(|index| format!("{first}-part-{index}"));
        for name in [first.clone()].into_iter().chain(further) {
            let Some(part) = self.read(name).await? else { break };
            parts.push(part);
            // A config that has shrunk leaves its further Secrets behind until its pods have rolled.
            let bytes: Vec<_> = parts.iter().map(|part| part.bytes.clone()).collect();
            if let Some(published) = PublishedUsers::unpack(&bytes) {
                return Ok((parts, Some(published)));
            }
        }
        let mut journal = Vec::new();
        for part in &parts {
            journal.extend(self.read(journal_of(part)).await?.map(|entry| entry.bytes));
        }
        let published = PublishedUsers::unpack(&journal);
        if published.is_some() {
            self.commit(&parts, &journal).await?;
        } else if !parts.is_empty() {
            tracing::warn!(
                "cannot update the logins in Secret {first}, as its config cannot be read"
            );
        }
        Ok((parts, published))
    }

    async fn read(&self, name: String) -> kube::Result<Option<Part>> {
        let is_ours = |secret: &DynamicObject| {
            secret.owner_references().iter().any(|owner| owner.uid == self.owner.uid())
        };
        let secret = self.secrets.get_opt(&name).await?.filter(is_ours);
        let secret = secret.and_then(|secret| serde_json::from_value::<Secret>(json!(secret)).ok());
        let mut data = secret.and_then(|secret| secret.data).into_iter().flatten();
        let found = data.find(|(key, _)| key.starts_with(&format!("{AUTH_FILE}.gz")));
        Ok(found.map(|(key, ByteString(bytes))| Part { secret: name, key, bytes }))
    }

    async fn replace(&self, parts: &[Part], revised: &[Vec<u8>]) -> kube::Result<()> {
        let owner = json!({
            "apiVersion": self.owner.json["apiVersion"],
            "kind": self.owner.id.kind,
            "name": self.owner.id.name,
            "uid": self.owner.uid(),
        });
        for (part, bytes) in parts.iter().zip(revised).filter(|_| parts.len() > 1) {
            let name = journal_of(part);
            let entry = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "ownerReferences": [owner]},
                "data": {&part.key: ByteString(bytes.clone())},
            });
            self.secrets
                .patch(&name, &PatchParams::apply(FIELD_MANAGER), &Patch::Apply(entry))
                .await?;
        }
        self.commit(parts, revised).await
    }

    async fn commit(&self, parts: &[Part], revised: &[Vec<u8>]) -> kube::Result<()> {
        for (part, bytes) in parts.iter().zip(revised) {
            let patch = Patch::Merge(json!({"data": {&part.key: ByteString(bytes.clone())}}));
            self.secrets.patch(&part.secret, &PatchParams::default(), &patch).await?;
        }
        for part in parts.iter().filter(|_| parts.len() > 1) {
            self.secrets.delete_opt(&journal_of(part), &DeleteParams::default()).await?;
        }
        Ok(())
    }
}

/// No VMAuth has a dot in its name, as its Service could not.
fn journal_of(part: &Part) -> String {
    format!("{}.next", part.secret)
}
