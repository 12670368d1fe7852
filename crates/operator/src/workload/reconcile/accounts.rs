//! Takes the right to read a Secret from a ServiceAccount that is not the resource's own.
//!
//! Applying the resource does that too, but one that is paused or refused may not be applied for months.

use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use portwarden_model::ObjectRef;
use serde_json::{Value, json};

use crate::{
    kinds,
    workload::{State, observe, owner::Owner},
};

pub(super) async fn revoke_foreign(state: &State, owner: &Owner<'_>) -> kube::Result<()> {
    let client = &state.context.client;
    let references: Vec<_> = (state.memory().children.of(&owner.id))
        .filter(|(object, _)| object.kind == "Role")
        .map(|(object, _)| object.clone())
        .collect();
    for reference in references {
        let role = observe::child(client, &reference).await?.filter(|role| owner.controls(role));
        let Some(role) = role else { continue };
        let rules = role.data["rules"].as_array().into_iter().flatten();
        let (on_secrets, others): (Vec<&Value>, Vec<_>) =
            rules.partition(|rule| rule["resources"] == json!(["secrets"]));
        if !on_secrets.is_empty() && is_bound_to_a_foreign_account(state, owner, &reference).await?
        {
            let patch =
                json!({"metadata": {"resourceVersion": role.resource_version()}, "rules": others});
            let api = kinds::child_api(client, &reference);
            api.patch(&reference.name, &PatchParams::default(), &Patch::Merge(patch)).await?;
            tracing::info!("took the right to read a Secret out of {reference}");
        }
    }
    Ok(())
}

async fn is_bound_to_a_foreign_account(
    state: &State,
    owner: &Owner<'_>,
    role: &ObjectRef,
) -> kube::Result<bool> {
    let client = &state.context.client;
    let beside = |kind: &str, name: &str| ObjectRef::new(kind, role.namespace.as_deref(), name);
    let binding = observe::child(client, &beside("RoleBinding", &role.name)).await?;
    let name = binding.as_ref().and_then(|binding| binding.data["subjects"][0]["name"].as_str());
    let Some(name) = name else { return Ok(false) };
    let account = observe::child(client, &beside("ServiceAccount", name)).await?;
    Ok(account.is_none_or(|account| !owner.controls(&account)))
}
