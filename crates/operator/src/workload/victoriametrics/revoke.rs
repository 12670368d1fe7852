//! Keeps the logins of a VMAuth current while it is paused or refused, and so keeps the rest of its config.
//!
//! A large config is cut into parts, which cannot be written at once. So the new parts go to a journal first, and
//! whenever the operator stops, either the journal or the config itself is whole.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{
    ByteString,
    api::core::v1::{PodSpec, Secret},
};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, Patch, PatchParams},
};
use portwarden_model::{ObjectRef, names::CREDENTIALS_ANNOTATION};
use portwarden_reloader::report::{Digest, Standing};
use portwarden_victoriametrics::{
    ParentKind, auth_secret_name,
    config::{AUTH_FILE, Lookup, Observed, Parent, PublishedUsers, Revision},
};
use portwarden_workload::{Followed, Input};
use serde_json::json;

use super::{
    catalogue::Judgement,
    lower::{CONCURRENT_READS, plan_user_secret},
};
use crate::{
    events::Level,
    kinds,
    watch::Key,
    workload::{
        State, last_good, observe,
        owner::Owner,
        refusal::Halt,
        reports,
        write::{self, FIELD_MANAGER, Write},
    },
};

/// One Secret's share of the compressed config.
struct Part {
    secret: String,
    key: String,
    bytes: Vec<u8>,
    /// Whether that Secret exists, and is ours.
    is_stored: bool,
}

/// Does nothing for the other kinds.
pub(super) async fn old_logins(
    state: &State,
    owner: &Owner<'_>,
) -> Result<Option<Judgement>, Halt> {
    if owner.id.kind != ParentKind::VMAuth.as_str() {
        return Ok(None);
    }
    let (client, namespace) =
        (&state.context.client, owner.id.namespace.as_deref().unwrap_or_default());
    let proxy = Proxy::read(state, owner).await?;
    let store = Store {
        client,
        secrets: kinds::plain_api::<Secret>(client, namespace),
        owner,
        labels: &proxy.labels,
    };
    let (mut parts, mut published) = store.open().await?;
    let (is_rejected, is_loaded) = proxy.standing(state, &parts);
    if (published.is_none() || is_rejected)
        && let Some(files) = proxy.last_good(client, owner).await?
        && let Some(accepted) = PublishedUsers::unpack(&files.values().cloned().collect::<Vec<_>>())
    {
        published = Some(if let Some(rejected) = published {
            rejected.back_to(accepted)
        } else {
            parts = store.places_for(files).await?;
            accepted.lost()
        });
    }
    let Some(published) = published else {
        if !parts.is_empty() {
            tracing::warn!("cannot update the logins, as the config cannot be read");
        }
        return Ok(None);
    };
    let parent = Parent::without_files(namespace, &owner.id.name, proxy.image_tag());
    let (observed, _) =
        state.victoriametrics.catalogue().observed(ParentKind::VMAuth, &state.context);
    let mut reviser = Reviser { state, owner, published, parent, observed: observed.config };

    reviser.write_user_secrets().await?;
    let revision = reviser.revise().await?;
    if let Some(new_parts) = &revision.parts {
        store.replace(&parts, new_parts).await?;
        let message = format!("updated the logins in Secret {}", auth_secret_name(&owner.id.name));
        state.context.events.publish(owner.regarding(), Level::Normal, "Applied", &message).await;
    }
    Ok(Some(Judgement::partial(&revision.verdicts, is_loaded && revision.parts.is_none())))
}

/// The Deployment as it runs, which the spec may no longer describe.
struct Proxy {
    key: Key,
    labels: BTreeMap<String, String>,
    pod: PodSpec,
    is_ours: bool,
}

impl Proxy {
    async fn read(state: &State, owner: &Owner<'_>) -> kube::Result<Self> {
        let (namespace, name) =
            (owner.id.namespace.as_deref(), format!("vmauth-{}", owner.id.name));
        let reference = ObjectRef::new("Deployment", namespace, &name);
        let live = observe::child(&state.context.client, &reference).await?;
        let pod = live.as_ref().map(|live| live.data["spec"]["template"]["spec"].clone());
        Ok(Self {
            key: Key::new(namespace.unwrap_or_default(), &name),
            labels: live.as_ref().map(|live| live.labels().clone()).unwrap_or_default(),
            pod: pod.and_then(|pod| serde_json::from_value(pod).ok()).unwrap_or_default(),
            is_ours: live.is_some_and(|live| owner.controls(&live)),
        })
    }

    fn image_tag(&self) -> &str {
        let vmauth = self.pod.containers.iter().find(|container| container.name == "vmauth");
        let image = vmauth.and_then(|container| container.image.as_ref()?.split('@').next());
        image.and_then(|image| image.rsplit(':').next()).unwrap_or_default()
    }

    /// Whether a pod rejects this config, and whether all run it.
    fn standing(&self, state: &State, parts: &[Part]) -> (bool, bool) {
        let config = Digest::of(parts.iter().map(|part| (&part.key, &part.bytes)));
        let memory = state.memory();
        let pods: Vec<_> =
            reports::standings(&memory, &self.key, config).map(|(_, standing)| standing).collect();
        (
            pods.iter().any(|pod| matches!(pod, Standing::Rejected(_))),
            pods.iter().all(|pod| *pod == Standing::Current),
        )
    }

    /// What its pods last accepted, if they follow a generated config.
    async fn last_good(
        &self,
        client: &Client,
        owner: &Owner<'_>,
    ) -> kube::Result<Option<BTreeMap<String, Vec<u8>>>> {
        let generated = Input::secret(&auth_secret_name(&owner.id.name));
        if !self.is_ours
            || Followed::of(&self.pod).config.iter().all(|source| source.input != generated)
        {
            return Ok(None);
        }
        last_good::config(client, &self.key.namespace, &self.pod).await
    }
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
            let planned = plan_user_secret(client, &secret, &self.observed).await;
            let planned = self.state.sift(&self.owner.id, planned)?;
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
    client: &'a Client,
    secrets: Api<DynamicObject>,
    owner: &'a Owner<'a>,
    /// For a Secret that is made anew.
    labels: &'a BTreeMap<String, String>,
}

impl Store<'_> {
    /// Reads the config, and finishes a replacement that was cut short.
    async fn open(&self) -> kube::Result<(Vec<Part>, Option<PublishedUsers>)> {
        let mut parts = Vec::new();
        for name in self.names() {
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
        }
        Ok((parts, published))
    }

    fn names(&self) -> impl Iterator<Item = String> + use<> {
        let first = auth_secret_name(&self.owner.id.name);
        (0_usize..).map(
            move |index| if index == 0 { first.clone() } else { format!("{first}-part-{index}") },
        )
    }

    /// Where these keys of a config belong.
    async fn places_for(&self, files: BTreeMap<String, Vec<u8>>) -> kube::Result<Vec<Part>> {
        let mut parts = Vec::new();
        for (secret, (key, bytes)) in self.names().zip(files) {
            let live = self.secrets.get_opt(&secret).await?;
            let is_stored = live.is_some_and(|live| self.owner.controls(&live));
            parts.push(Part { secret, key, bytes, is_stored });
        }
        Ok(parts)
    }

    /// Fails if the name is taken.
    async fn create(&self, part: &Part, bytes: &[u8]) -> kube::Result<()> {
        let object = ObjectRef::new("Secret", self.owner.id.namespace.as_deref(), &part.secret);
        let metadata = json!({
            "name": part.secret,
            "namespace": self.owner.id.namespace,
            "labels": self.labels,
            "annotations": {CREDENTIALS_ANNOTATION: "true"},
        });
        let data = json!({&part.key: ByteString(bytes.to_vec())});
        let mut json =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
        self.owner.claim(&mut json);
        write::perform(self.client, &Write::Apply { object, json, uid: None }, false)
            .await
            .map(drop)
    }

    async fn read(&self, name: String) -> kube::Result<Option<Part>> {
        let is_ours = |secret: &DynamicObject| {
            secret.owner_references().iter().any(|owner| owner.uid == self.owner.uid())
        };
        let secret = self.secrets.get_opt(&name).await?.filter(is_ours);
        let secret = secret.and_then(|secret| serde_json::from_value::<Secret>(json!(secret)).ok());
        let mut data = secret.and_then(|secret| secret.data).into_iter().flatten();
        let found = data.find(|(key, _)| key.starts_with(&format!("{AUTH_FILE}.gz")));
        Ok(found.map(|(key, ByteString(bytes))| Part { secret: name, key, bytes, is_stored: true }))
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
            if !part.is_stored {
                self.create(part, bytes).await?;
                continue;
            }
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
