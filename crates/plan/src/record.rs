//! What was last accepted of a resource, kept so that it can go on running while a later spec is refused.
//!
//! It is in a Secret, as a spec may hold credentials. More people may write Secrets than resources, so it counts
//! only if it has the digest in the resource's status, which is the operator's alone to write.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{ResourceExt, api::DynamicObject};
use portwarden_model::{ObjectRef, base64};
use portwarden_workload::{RenderedObject, text_of};
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    conditions::{self, Succession},
    owner::{Owner, controller_of, is_controller},
    progress::Wait,
    refusal::{Halt, Refusal},
    snapshot::Snapshot,
    watched::Observed,
    write::{Action, Write},
};

/// On every record. It lets an operator that has just started see, from metadata alone, whose ports to hold again.
pub const HOLDS_PORTS_ANNOTATION: &str = "portwarden.dev/holds-ports";
const RECORDED: &str = "Recorded";
const SECRET_TYPE: &str = "portwarden.dev/accepted";
const KEY: &str = "accepted.json";

/// A spec that was applied. It has no `Debug`, as it may hold credentials.
#[derive(Deserialize)]
pub struct Accepted {
    /// As the resource had it.
    pub spec: Value,
    /// What it was rendered to, but for Secrets: an old config would let in users who have since been shut out.
    pub objects: Vec<Value>,
}

/// The record of one resource.
#[derive(Default)]
pub struct Record {
    /// `None` if there is no record that can be trusted.
    pub accepted: Option<Accepted>,
    /// The reason and message of the condition that vouches for it, or says why it could not be saved.
    condition: Option<Wait>,
}

impl Record {
    /// Reads it, if it is genuine.
    pub fn read(observed: Observed, owner: &Owner) -> Result<Self, Halt> {
        let name = secret_of(owner);
        let Some(secret) = observed.api.get(&name)? else { return Ok(Self::default()) };
        let digest = digest(owner, secret);
        // The status lags behind the Secret if writing it has failed.
        let is_genuine = observed.watched.recorded.get(&owner.id) == Some(&digest)
            || vouches_for(owner, &digest);
        let text = base64::decode(content(secret)).filter(|_| is_genuine);
        let accepted: Option<Accepted> = text.and_then(|text| serde_json::from_slice(&text).ok());
        let message =
            format!("the last accepted spec is in Secret {}, with digest {digest}", name.name);
        Ok(Self { condition: accepted.as_ref().map(|_| Wait::new("Saved", message)), accepted })
    }

    /// For a spec that is applied, though a quota or a policy forbids its record.
    pub fn unsaved(refusal: &Refusal) -> Self {
        Self { accepted: None, condition: Some(Wait::new(&refusal.reason, &refusal.message)) }
    }

    /// The objects that were last applied.
    pub fn objects(&self) -> &[Value] {
        self.accepted.as_ref().map_or(&[], |accepted| &accepted.objects)
    }

    /// The controllers among them.
    pub fn controllers(&self) -> impl Iterator<Item = &Value> {
        self.objects().iter().filter(|object| object["kind"].as_str().is_some_and(is_controller))
    }

    /// The write that records the spec of `owner` as applied, unless it is recorded already.
    pub fn save(
        api: &Snapshot,
        owner: &Owner,
        objects: &[&RenderedObject],
        holds_ports: bool,
    ) -> Result<Option<Write>, Halt> {
        let objects = objects.iter().map(|object| &object.json);
        let objects: Vec<_> = objects.filter(|object| object["kind"] != "Secret").collect();
        let encoded =
            base64::encode(json!({"spec": owner.json["spec"], "objects": objects}).to_string());
        let name = secret_of(owner);
        let live = api.get(&name)?;
        let holds_ports = holds_ports.to_string();
        let is_current = |live: &DynamicObject| {
            content(live) == encoded
                && live.annotations().get(HOLDS_PORTS_ANNOTATION) == Some(&holds_ports)
        };
        match live {
            Some(live) if owner.controls(live) && is_current(live) => return Ok(None),
            Some(live) if owner.controls(live) => {}
            Some(live)
                if live.data["type"] != SECRET_TYPE || controller_of(&live.metadata).is_some() =>
            {
                return Err(Refusal::name_taken(&[name], &owner.id.kind).into());
            }
            Some(_) => owner.may_adopt(api)?,
            None => {}
        }
        // Without the label of the rendered objects, among which it would count as left over.
        let labels = json!({"app.kubernetes.io/managed-by": "portwarden"});
        let annotations = json!({HOLDS_PORTS_ANNOTATION: holds_ports});
        let mut secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name.name, "namespace": name.namespace, "labels": labels, "annotations": annotations},
            "type": SECRET_TYPE,
            "data": {KEY: encoded},
        });
        owner.mark(&mut secret);
        api.tried(Write::to(&name, live, Action::Apply(secret))).map(Some)
    }

    /// The digest of the Secret as it was just read or saved.
    pub fn digest_in(api: &Snapshot, owner: &Owner) -> Result<Option<String>, Halt> {
        Ok(api.get(&secret_of(owner))?.map(|secret| digest(owner, secret)))
    }

    /// It must be in every status that is written. Other projects' CRDs have room for nothing but a condition.
    pub fn condition(&self, succession: &Succession) -> Option<Condition> {
        Some(succession.condition(RECORDED, self.accepted.is_some(), self.condition.clone()?))
    }
}

/// No other object of ours has a name that ends so.
fn secret_of(owner: &Owner) -> ObjectRef {
    let name = format!("{}-{}.accepted", owner.id.kind.to_lowercase(), owner.id.name);
    owner.id.sibling("Secret", &name)
}

/// A condition of an earlier generation is from before another operator ran the resource.
fn vouches_for(owner: &Owner, digest: &str) -> bool {
    let status = &owner.json["status"];
    conditions::find(&conditions::in_status(status), RECORDED).is_some_and(|condition| {
        condition.message.ends_with(digest)
            && condition.observed_generation == status["observedGeneration"].as_i64()
    })
}

fn content(secret: &DynamicObject) -> &str {
    text_of(&secret.data["data"][KEY])
}

/// Salted with the Secret's UID, so that only those who can read the Secret can test a guess at it.
fn digest(owner: &Owner, secret: &DynamicObject) -> String {
    let parts = [owner.uid(), secret.metadata.uid.as_deref().unwrap_or_default(), content(secret)];
    base64::encode(Sha256::digest(parts.join("\n")))
}
