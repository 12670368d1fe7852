//! The ConfigMaps and Secrets that a config reads, and the Secrets that it writes for its users.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use portwarden_model::ObjectRef;
use portwarden_plan::{Action, Halt, Owner, Snapshot, Write, all, diff};
use portwarden_workload::{Input, RenderedObject};
use serde_json::json;

use super::kinds::UPSTREAM;
use crate::config::{Lookup, Observed};

/// Starts with what was read before, which usually saves rendering twice.
pub(super) fn preload(api: &Snapshot, config: &mut Observed) -> Result<(), Halt> {
    for (object, contents) in api.likely_inputs()? {
        let input = if object.kind == "Secret" {
            Input::secret(&object.name)
        } else {
            Input::config_map(&object.name)
        };
        let namespace = object.namespace.clone().unwrap_or_default();
        config.inputs.insert(Lookup { namespace, input }, contents);
    }
    Ok(())
}

/// Watches all that is `wanted`, and reads what `config` lacks. Returns whether it lacked any.
pub(super) fn load(
    api: &Snapshot,
    config: &mut Observed,
    wanted: &BTreeSet<Lookup>,
) -> Result<bool, Halt> {
    let watched = wanted.iter().map(|lookup| (lookup, api.watch(&lookup.namespace, &lookup.input)));
    let unread = watched.filter(|(lookup, _)| !config.inputs.contains_key(lookup));
    let found = all(unread.map(|(lookup, object)| Ok((lookup.clone(), api.contents(&object)?))))?;
    let has_grown = !found.is_empty();
    config.inputs.extend(found);
    Ok(has_grown)
}

pub(super) fn lookup_of(secret: &Secret) -> Lookup {
    Lookup {
        namespace: secret.namespace().unwrap_or_default(),
        input: Input::secret(&secret.name_any()),
    }
}

/// The Secret belongs to its VMUser, which may be in another namespace than the VMAuth.
pub(super) fn user_secret_writes(api: &Snapshot, secret: &Secret) -> Result<Vec<Write>, Halt> {
    let Some(user) = secret.owner_references().first() else { return Ok(Vec::new()) };
    let Lookup { namespace, input } = lookup_of(secret);
    // It is put back when somebody changes it.
    let object: ObjectRef = api.watch(&namespace, &input);
    let metadata = json!({"namespace": namespace, "name": user.name, "uid": user.uid});
    let user = json!({"apiVersion": user.api_version, "kind": user.kind, "metadata": metadata});
    let rendered = RenderedObject::beside("vmuser", json!(secret), Vec::new());
    let mut writes = diff::writes(api, &Owner::new(&user, Some(&UPSTREAM)), &[&rendered])?;
    // A generated password was read from this very Secret. If that has changed since, the write would undo a rotation.
    let version = api.get(&object)?.and_then(ResourceExt::resource_version);
    for write in &mut writes {
        if let (Action::Apply(json), Some(version)) = (&mut write.action, &version) {
            json["metadata"]["resourceVersion"] = json!(version);
        }
    }
    Ok(writes)
}
