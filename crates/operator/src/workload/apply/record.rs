//! What was last accepted of a resource, kept so that it can go on running while a later spec is refused.
//!
//! It is in a Secret, as a spec may hold credentials. More people may write Secrets than, say, VMAgents, so it counts
//! only if it has the digest in the resource's status, which is the operator's alone to write.

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{
    ResourceExt,
    api::{DynamicObject, ObjectMeta},
};
use portwarden_model::ObjectRef;
use portwarden_workload::RenderedObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::kinds;
use crate::workload::{
    State,
    conditions::{self, Succession},
    observe,
    owner::{Owner, controller_of, served_owner},
    progress::Wait,
    refusal::{Halt, Refusal},
    write::{self, Write},
};

const RECORDED: &str = "Recorded";
const SECRET_TYPE: &str = "portwarden.dev/accepted";
const KEY: &str = "accepted.json";
/// Lets an operator that has just started see, without reading every record, who lacks a controller.
const COUNT_ANNOTATION: &str = "portwarden.dev/controller-count";

/// It has no `Debug`, as it may hold credentials.
#[derive(Serialize, Deserialize)]
pub(in crate::workload) struct Accepted {
    pub spec: Value,
    /// What it was rendered to, but for Secrets: an old config would let in users who have since been shut out.
    pub objects: Vec<Value>,
}

impl Accepted {
    pub fn controllers(&self) -> impl Iterator<Item = &Value> {
        self.objects
            .iter()
            .filter(|object| object["kind"].as_str().is_some_and(kinds::is_controller))
    }
}

pub(in crate::workload) struct Record {
    name: ObjectRef,
    secret: Option<DynamicObject>,
    accepted: Option<Accepted>,
    /// Why the last attempt to save failed.
    failure: Option<Refusal>,
}

impl Record {
    pub async fn read(state: &State, owner: &Owner<'_>) -> kube::Result<Self> {
        // No other object of ours has a name that ends so.
        let name = format!("{}-{}.accepted", owner.id.kind.to_lowercase(), owner.id.name);
        let name = ObjectRef::new("Secret", owner.id.namespace.as_deref(), &name);
        let secret = observe::child(&state.context.client, &name).await?;
        let is_genuine = |secret: &&DynamicObject| {
            let digest = digest(owner, secret);
            // The status lags behind the Secret if writing it has failed.
            state.memory().recorded.get(&owner.id) == Some(&digest) || vouches_for(owner, &digest)
        };
        let accepted = secret.as_ref().filter(is_genuine).and_then(|secret| {
            serde_json::from_slice(&BASE64_STANDARD.decode(content(secret)).ok()?).ok()
        });
        Ok(Self { name, secret, accepted, failure: None })
    }

    pub fn accepted(&self) -> Option<&Accepted> {
        self.accepted.as_ref()
    }

    /// Notes that the spec of `owner` is applied. A quota or a policy that forbids the Secret does not refuse that spec.
    pub async fn save(
        &mut self,
        state: &State,
        owner: &Owner<'_>,
        objects: &[&RenderedObject],
    ) -> Result<(), Halt> {
        let objects = objects.iter().map(|object| &object.json);
        let objects = objects.filter(|object| object["kind"] != "Secret").cloned().collect();
        let accepted = Accepted { spec: owner.json["spec"].clone(), objects };
        match state.sift(&owner.id, self.write(state, owner, &accepted).await)? {
            Ok(()) => (self.accepted, self.failure) = (Some(accepted), None),
            Err(refusal) => (self.accepted, self.failure) = (None, Some(refusal)),
        }
        match self.digest(owner) {
            Some(digest) => state.memory().recorded.insert(owner.id.clone(), digest),
            None => state.memory().recorded.remove(&owner.id),
        };
        Ok(())
    }

    async fn write(
        &mut self,
        state: &State,
        owner: &Owner<'_>,
        accepted: &Accepted,
    ) -> Result<(), Halt> {
        let encoded = BASE64_STANDARD.encode(json!(accepted).to_string());
        let client = &state.context.client;
        match &self.secret {
            Some(secret) if owner.controls(secret) && content(secret) == encoded => return Ok(()),
            Some(secret) if owner.controls(secret) => {}
            Some(secret)
                if secret.data["type"] != SECRET_TYPE
                    || controller_of(&secret.metadata).is_some() =>
            {
                let taken = std::slice::from_ref(&self.name);
                return Err(Refusal::name_taken(taken, &owner.id.kind).into());
            }
            Some(_) if !owner.still_exists(client).await? => return Err(Halt::NotItsTurn),
            _ => {}
        }
        // Without the label of the rendered objects, among which it would count as left over.
        let labels = json!({"app.kubernetes.io/managed-by": "portwarden"});
        let annotations = json!({COUNT_ANNOTATION: accepted.controllers().count().to_string()});
        let mut json = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": self.name.name, "namespace": self.name.namespace, "labels": labels, "annotations": annotations},
            "type": SECRET_TYPE,
            "data": {KEY: encoded},
        });
        owner.claim(&mut json);
        let uid = self.secret.as_ref().and_then(ResourceExt::uid);
        let write = Write::Apply { object: self.name.clone(), json, uid };
        let written = write::perform(client, &write, false).await;
        self.secret = written.map_err(|error| Refusal::by_api_server(&self.name, error))?;
        Ok(())
    }

    fn digest(&self, owner: &Owner) -> Option<String> {
        self.accepted.as_ref().and(self.secret.as_ref()).map(|secret| digest(owner, secret))
    }

    /// It must be in every status that is written. Upstream's CRDs have room for nothing but a condition.
    pub fn condition(&self, owner: &Owner, succession: &Succession) -> Option<Condition> {
        if let Some(Refusal { reason, message, .. }) = &self.failure {
            return Some(succession.condition(RECORDED, false, Wait::new(reason, message)));
        }
        let (name, digest) = (&self.name.name, self.digest(owner)?);
        let message = format!("the last accepted spec is in Secret {name}, with digest {digest}");
        Some(succession.condition(RECORDED, true, Wait::new("Saved", message)))
    }
}

/// Takes in a Secret as the watch shows it, if it is a record, and wakes its resource to save it again.
pub(in crate::workload) fn note(state: &State, secret: &ObjectMeta) {
    let count = secret.annotations.as_ref().and_then(|all| all.get(COUNT_ANNOTATION)?.parse().ok());
    if let Some(count) = count
        && let Some((owner, _)) = served_owner(&state.context.args, secret)
    {
        state.update(|memory| {
            memory.controller_counts.insert(owner.clone(), count);
            [owner]
        });
    }
}

/// A condition of an earlier generation is from before another operator ran the resource.
fn vouches_for(owner: &Owner, digest: &str) -> bool {
    let status = &owner.json["status"];
    let all: Vec<Condition> = Vec::deserialize(&status["conditions"]).unwrap_or_default();
    conditions::find(&all, RECORDED).is_some_and(|condition| {
        condition.message.ends_with(digest)
            && condition.observed_generation == status["observedGeneration"].as_i64()
    })
}

fn content(secret: &DynamicObject) -> &str {
    secret.data["data"][KEY].as_str().unwrap_or_default()
}

/// Salted with the Secret's UID, so that only those who can read the Secret can test a guess at it.
fn digest(owner: &Owner, secret: &DynamicObject) -> String {
    let parts = [owner.uid(), secret.metadata.uid.as_deref().unwrap_or_default(), content(secret)];
    BASE64_STANDARD.encode(Sha256::digest(parts.join("\n")))
}
