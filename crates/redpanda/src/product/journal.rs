//! What the operator has begun or done through the admin API, which keeps no record of who asked.
//!
//! It is in a Secret, as it holds digests of passwords.

use std::collections::BTreeMap;

use portwarden_model::{ObjectRef, base64, hash::hex_prefix};
use portwarden_plan::{Action, Halt, Owner, Snapshot, Write};
use portwarden_rollout::Seconds;
use portwarden_workload::text_of;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{brokers::Intent, version::Feature};

const SECRET_TYPE: &str = "portwarden.dev/journal";
const KEY: &str = "journal.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Journal {
    /// Whether the brokers have ever had a controller.
    pub has_formed: bool,
    /// The version of the oldest broker, when all last reported theirs.
    pub oldest: Option<Feature>,
    pub intent: Intent,
    /// The UID of the claim of the broker that is leaving. A later claim of that name is another broker's.
    pub leaving_claim: Option<String>,
    pub properties: Option<Written>,
    /// The digest of the license that was given.
    pub license: Option<String>,
    /// The users that the spec has listed, with the digest of their password and mechanism.
    pub users: BTreeMap<String, String>,
}

/// The last write of cluster properties.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Written {
    pub digest: String,
    /// The cluster's `config_version` after it.
    pub version: i64,
    pub at: Seconds,
}

impl Journal {
    /// Reads and watches it, so that each write brings on the next step.
    pub fn read(api: &Snapshot, owner: &Owner) -> Result<Self, Halt> {
        let name = secret_of(owner);
        api.watch(&name);
        let secret = api.get(&name)?.filter(|secret| secret.data["type"] == SECRET_TYPE);
        let text = secret.and_then(|secret| base64::decode(text_of(&secret.data["data"][KEY])));
        Ok(text.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default())
    }

    pub fn save(&self, api: &Snapshot, owner: &Owner) -> Result<Write, Halt> {
        let name = secret_of(owner);
        // Without the label of the rendered objects, among which it would count as left over.
        let labels = json!({"app.kubernetes.io/managed-by": "portwarden"});
        let mut secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name.name, "namespace": name.namespace, "labels": labels},
            "type": SECRET_TYPE,
            "data": {KEY: base64::encode(json!(self).to_string())},
        });
        owner.mark(&mut secret);
        Ok(Write::to(&name, api.get(&name)?, Action::Apply(secret)))
    }
}

fn secret_of(owner: &Owner) -> ObjectRef {
    owner.id.sibling("Secret", &format!("redpanda-{}.journal", owner.id.name))
}

pub(super) fn digest(owner: &Owner, text: &str) -> String {
    hex_prefix(format!("{}\n{text}", owner.uid()), 32)
}
