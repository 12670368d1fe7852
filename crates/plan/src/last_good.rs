//! Reads the config that pods last accepted, from the Secrets that they mount.

use kube::api::DynamicObject;
use portwarden_model::ObjectRef;
use portwarden_reloader::last_good::LastGood;
use portwarden_workload::state_secrets;
use serde_json::Value;

use crate::{refusal::Halt, snapshot::Snapshot};

/// What pods with this spec last accepted, and the Secrets that hold it. A large config takes more than one.
pub fn read<'a>(
    api: &'a Snapshot,
    namespace: &str,
    pod_spec: &Value,
) -> Result<(LastGood, Vec<&'a DynamicObject>), Halt> {
    let (mut secrets, mut entries) = (Vec::new(), Vec::new());
    for name in state_secrets(pod_spec) {
        let reference = ObjectRef::new("Secret", Some(namespace), name);
        let Some(secret) = api.get(&reference)? else { break };
        secrets.push(secret);
        entries.extend(api.contents(&reference)?.unwrap_or_default().data);
    }
    let entries = entries.iter().map(|(key, value)| (key.as_str(), value.as_slice()));
    Ok((LastGood::from_entries(entries), secrets))
}
