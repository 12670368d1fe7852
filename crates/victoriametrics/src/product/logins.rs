//! Keeps the logins of a VMAuth current while it is paused or refused, and the rest of its config as it is.

mod store;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::PodSpec;
use kube::api::DynamicObject;
use portwarden_plan::{
    Action, Halt, Level, Observed, Owner, Snapshot, Write, all, all_flat, last_good, refusal_of,
};
use portwarden_reloader::report::{Digest, Standing};
use portwarden_workload::{Followed, Input, decode, reference_of};
use serde_json::json;

use self::store::{Chunk, Store};
use super::{
    catalogue::{Catalogue, Judgement},
    inputs,
};
use crate::{
    ParentKind, auth_secret_name,
    config::{self, Parent, PublishedUsers, Revision},
    names::{AUTH_DIRECTORY, object_name},
};

/// Does nothing for the other kinds.
pub(super) fn update(
    catalogue: &Catalogue,
    owner: &Owner,
    observed: Observed,
) -> Result<(Vec<Write>, Option<Judgement>), Halt> {
    if owner.id.kind != ParentKind::VMAuth.as_str() {
        return Ok((Vec::new(), None));
    }
    let proxy = Proxy::read(owner, observed)?;
    let labels = proxy.live.and_then(|live| live.metadata.labels.as_ref());
    let store = Store { api: observed.api, owner, labels };
    let (mut chunks, mut published, mut writes) = store.open()?;
    if !writes.is_empty() {
        // The replacement that was cut short is finished first. That brings on another reconcile.
        return Ok((writes, None));
    }
    let (is_rejected, is_loaded) = proxy.standing()?;
    if (published.is_none() || is_rejected)
        && let Some(files) = proxy.last_good()?
        && let Some(accepted) = PublishedUsers::unpack(&store::config_parts(&files))
    {
        published = Some(if let Some(rejected) = published {
            rejected.back_to(accepted)
        } else {
            chunks = store.places_for(files)?;
            accepted.lost()
        });
    }
    let beside = chunks.last().map_or(0, Chunk::bytes_beside);
    let Some(published) = published.map(|published| published.leaving(beside)) else {
        if !chunks.is_empty() {
            tracing::warn!("cannot update the logins, as the config cannot be read");
        }
        return Ok((writes, None));
    };
    let parent = Parent::without_files(owner.namespace(), &owner.id.name, proxy.image_tag());
    // A user's entry is current only if it names its certificates where the pods have them.
    let parent = Parent { directory: AUTH_DIRECTORY, ..parent };
    let known = catalogue.observed(ParentKind::VMAuth).config;
    let mut reviser = Reviser { api: observed.api, published, parent, known };
    writes.extend(reviser.user_secret_writes()?);
    let revision = reviser.revise()?;
    if let Some(revised) = &revision.parts {
        writes.extend(store.replace(&chunks, revised)?);
        let message = format!("updated the logins in Secret {}", auth_secret_name(&owner.id.name));
        writes.push(owner.write(Action::Event(Level::Normal, "Applied".to_owned(), message)));
    }
    let judgement = Judgement::partial(&revision.verdicts, is_loaded && revision.parts.is_none());
    Ok((writes, Some(judgement)))
}

/// The Deployment as it runs, which the spec may no longer describe.
struct Proxy<'a> {
    owner: &'a Owner<'a>,
    observed: Observed<'a>,
    name: String,
    live: Option<&'a DynamicObject>,
    pod: PodSpec,
}

impl<'a> Proxy<'a> {
    fn read(owner: &'a Owner, observed: Observed<'a>) -> Result<Self, Halt> {
        let name = object_name("vmauth", owner.json);
        let live = observed.api.get(&owner.id.sibling("Deployment", &name))?;
        let pod = live.and_then(|live| decode(&live.data["spec"]["template"]["spec"]).ok());
        Ok(Self { owner, observed, name, live, pod: pod.unwrap_or_default() })
    }

    fn image_tag(&self) -> &str {
        let vmauth = self.pod.containers.iter().find(|container| container.name == "vmauth");
        let image = vmauth.and_then(|container| container.image.as_ref()?.split('@').next());
        image.and_then(|image| image.rsplit(':').next()).unwrap_or_default()
    }

    /// Whether a pod rejects this config, and whether all run it.
    fn standing(&self) -> Result<(bool, bool), Halt> {
        let sources = Followed::of(&self.pod).config.into_iter().map(|source| {
            let secret = source.input.within(self.owner.namespace());
            Ok(self.observed.api.contents(&secret)?.unwrap_or_default().data)
        });
        let config = Digest::of(&BTreeMap::from_iter(all_flat(sources)?));
        let workload = self.owner.id.sibling("Workload", &self.name);
        let pods: Vec<_> =
            self.observed.watched.standings(&workload, config).map(|(_, pod)| pod).collect();
        Ok((
            pods.iter().any(|pod| matches!(pod, Standing::Rejected(_))),
            pods.iter().all(|pod| *pod == Standing::Current),
        ))
    }

    /// What its pods last accepted, if they follow a generated config.
    fn last_good(&self) -> Result<Option<BTreeMap<String, Vec<u8>>>, Halt> {
        let generated = Input::secret(&auth_secret_name(&self.owner.id.name));
        let is_generated =
            Followed::of(&self.pod).config.iter().any(|source| source.input == generated);
        let Some(live) = self.live.filter(|live| is_generated && self.owner.controls(live)) else {
            return Ok(None);
        };
        let pod_spec = &live.data["spec"]["template"]["spec"];
        Ok(last_good::read(self.observed.api, self.owner.namespace(), pod_spec)?.0.config())
    }
}

struct Reviser<'a> {
    api: &'a Snapshot,
    published: PublishedUsers,
    parent: Parent<'a>,
    known: config::Observed,
}

impl Reviser<'_> {
    /// Only this step makes up passwords, so the config never has one that its user's Secret lacks.
    fn user_secret_writes(&mut self) -> Result<Vec<Write>, Halt> {
        self.known.inputs.extend(self.api.likely_inputs()?);
        self.known.entropy = self.api.entropy;
        let secrets = self.revise()?.user_secrets;
        self.known.entropy = None;
        let planned = all(secrets
            .iter()
            .map(|secret| refusal_of(inputs::user_secret_writes(self.api, secret))))?;
        let mut writes = Vec::new();
        for (secret, planned) in secrets.into_iter().zip(planned) {
            let Some(planned) = planned.ok().filter(|planned| !planned.is_empty()) else {
                continue;
            };
            // The config is written after the Secret, so it may count on what that will hold.
            let contents = self.known.inputs.entry(reference_of(&json!(secret))).or_default();
            let data = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0));
            contents.get_or_insert_default().data.extend(data);
            writes.extend(planned);
        }
        Ok(writes)
    }

    /// Revises the config, looking up what that asks for until it asks for nothing new.
    fn revise(&mut self) -> Result<Revision, Halt> {
        loop {
            let revision = self.published.revise(&self.parent, &self.known);
            if !inputs::load(self.api, &mut self.known, &revision.wanted)? {
                return Ok(revision);
            }
        }
    }
}
