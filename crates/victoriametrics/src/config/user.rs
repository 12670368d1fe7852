//! vmauth's config.

mod layout;
mod login;
mod options;
mod revoke;
mod route;
pub(super) mod spec;

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub(super) use self::layout::before_users;
pub use self::revoke::{PublishedUsers, Revision};
use self::spec::{Anonymous, User};
use super::{
    Generated, Observed, Parent,
    assembly::Assembly,
    child::Spec,
    emit::Variables,
    field::{Field, Result, bail},
};

/// The name of the file that `-auth.config` points at.
pub const AUTH_FILE: &str = "config.yaml";

/// Which users a VMAuth has.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UserSettings {
    /// Takes every VMUser in the cluster if neither selector is set.
    pub select_all_by_default: bool,
    /// The labels of the VMUser objects to take.
    pub user_selector: Option<LabelSelector>,
    /// The labels of their namespaces. Defaults to this namespace.
    pub user_namespace_selector: Option<LabelSelector>,
    /// Where requests without credentials go. Without it they are refused.
    unauthorized_user_access_spec: Option<Anonymous>,
}

/// Generates [`AUTH_FILE`] and the users' Secrets. An error is a fault of the parent's own fields.
pub fn auth_config(
    parent: &Parent,
    settings: &UserSettings,
    observed: &Observed,
) -> Result<Generated> {
    let mut assembly = Assembly::new(parent, observed);
    if let Some(spec) = &settings.unauthorized_user_access_spec
        && *spec != Anonymous::default()
        && let Some(entry) = assembly.own(|scope| spec.build(scope))?
    {
        assembly.write(AUTH_FILE, &json!({"unauthorized_user": entry}), Variables::Expanded);
    }
    assembly.open_list(AUTH_FILE, "users");
    let selectors = ("user", &settings.user_selector, &settings.user_namespace_selector);
    let mut taken = BTreeSet::new();
    for child in assembly.select(&[selectors], settings.select_all_by_default)? {
        let user = assembly.child(child, |spec, scope| {
            let Spec::User(spec) = spec else { return Ok(None) };
            let user = spec.build(&child.id, child.uid.as_deref(), scope)?;
            if !scope.incomplete && user.claims.iter().any(|claim| taken.contains(claim)) {
                // Naming the other user would say whose credentials these are.
                bail!(
                    Field::spec(),
                    "an older VMUser has the same login",
                    "choose another user name or token"
                );
            }
            Ok(Some(user))
        });
        if let Some(User { entry, claims, secret }) = user.flatten() {
            assembly.propose(child, &[entry], &claims);
            taken.extend(claims);
            assembly.generated.user_secrets.extend(secret);
        }
    }
    let users = assembly.choose();
    for (child, entry) in &users {
        assembly.append(AUTH_FILE, &layout::heading(child));
        assembly.append(AUTH_FILE, entry);
    }
    if users.is_empty() {
        assembly.append(AUTH_FILE, &layout::nobody());
    }
    Ok(assembly.generated)
}
