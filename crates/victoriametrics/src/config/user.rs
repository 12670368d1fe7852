//! vmauth's config.

mod anonymous;
mod backend;
mod builder;
mod ip_filters;
mod jwt;
mod layout;
mod login;
mod options;
mod revoke;
mod route;
mod secret;
pub(super) mod spec;
mod target;
mod tls;

use std::{collections::BTreeSet, fmt::Display};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub(super) use self::layout::before_users;
pub use self::revoke::{PublishedUsers, Revision};
use self::{
    anonymous::AnonymousSettings,
    builder::Builder,
    ip_filters::IP_FILTERS,
    spec::User,
    target::{NamedTargets, TargetRef},
};
use super::{
    Generated, Observed, Parent,
    assembly::Assembly,
    child::Spec,
    emit::Variables,
    field::{Field, Result, bail},
    parse_yaml,
    scope::FilePolicy,
};
use crate::{WARNING, version::is_open_source};

/// The name of the file that `-auth.config` points at.
pub const AUTH_FILE: &str = "config.yaml";

const ANONYMOUS: &str = "unauthorized_user";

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
    /// Routes that users refer to by name.
    default_target_refs: Vec<TargetRef>,
    /// Whether users may name files in vmauth's container.
    #[serde(rename = "arbitraryFSAccessThroughSMs")]
    file_access: FileAccess,
    #[serde(flatten)]
    anonymous: AnonymousSettings,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct FileAccess {
    /// `true` skips every user that names a file or an environment variable. `false` lets those of other namespaces
    /// show a certificate from a file.
    deny: Option<bool>,
}

/// Generates [`AUTH_FILE`] and the users' Secrets. An error is a fault of the parent's own fields.
pub fn auth_config(
    parent: &Parent,
    settings: &UserSettings,
    observed: &Observed,
) -> Result<Generated> {
    let mut assembly = Assembly::new(parent, observed);
    assembly.files = match settings.file_access.deny {
        None => FilePolicy::SentFromParentNamespace,
        Some(true) => FilePolicy::Denied,
        Some(false) => FilePolicy::SentFromAnywhere,
    };
    let named = NamedTargets::new(&settings.default_target_refs)?;
    let anonymous = write_anonymous(&mut assembly, &settings.anonymous, &named)?;
    let notes = &mut assembly.generated.notes;
    notes.extend(enterprise_warning("access without credentials", &anonymous, parent));
    assembly.open_list(AUTH_FILE, "users");
    let selectors = ("user", &settings.user_selector, &settings.user_namespace_selector);
    let mut taken = BTreeSet::new();
    for child in assembly.select(&[selectors], settings.select_all_by_default)? {
        let user = assembly.child(child, |spec, scope| {
            let Spec::User(spec) = spec else { return Ok(None) };
            let user = spec.build_with(Some(&named), &child.id, child.uid.as_deref(), scope)?;
            if !scope.incomplete && user.claims.iter().any(|claim| taken.contains(claim)) {
                // Naming the other user would say whose credentials these are.
                bail!(
                    Field::spec(),
                    "an older VMUser has the same login",
                    "choose another user name, token or `jwt.matchClaims`"
                );
            }
            Ok(Some(user))
        });
        if let Some(User { entry, claims, access, quotes_credentials, secret }) = user.flatten() {
            assembly.generated.notes.extend(enterprise_warning(&child.id, &entry, parent));
            assembly.generated.quotes_credentials |= quotes_credentials;
            assembly.propose(child, &[entry], &access);
            taken.extend(claims);
            assembly.generated.user_secrets.extend(secret);
        }
    }
    let users = assembly.choose();
    close_unless_filtered(&mut assembly, &anonymous);
    for (child, entry) in &users {
        assembly.append(AUTH_FILE, &layout::heading(child));
        assembly.append(AUTH_FILE, entry);
    }
    if users.is_empty() {
        assembly.append(AUTH_FILE, &layout::nobody());
    }
    Ok(assembly.generated)
}

/// Writes the entry for requests without credentials, and returns it. It is null if there is none.
fn write_anonymous(
    assembly: &mut Assembly,
    settings: &AnonymousSettings,
    named: &NamedTargets,
) -> Result<Value> {
    assembly.generated.notes.extend(settings.note());
    let built = assembly.own(|scope| {
        let mut builder = Builder::new(scope, Some(named));
        Ok(settings.build(&mut builder)?.map(|entry| (entry, builder.credentials)))
    })?;
    let Some((entry, credentials)) = built.flatten() else { return Ok(Value::Null) };
    assembly.generated.quotes_credentials |= !credentials.is_empty();
    assembly.write(AUTH_FILE, &json!({ANONYMOUS: entry}), Variables::Expanded);
    Ok(entry)
}

/// The ledger may have gone back to the VMAuth's last accepted part, which must not admit addresses that `wanted`
/// turns away.
fn close_unless_filtered(assembly: &mut Assembly, wanted: &Value) {
    let Some(filters) = wanted.get(IP_FILTERS) else { return };
    let Some(text) = assembly.generated.configs.get_mut(AUTH_FILE) else { return };
    if !parse_yaml(text, &[]).is_ok_and(|chosen| chosen[ANONYMOUS][IP_FILTERS] == *filters) {
        text.clear();
        assembly.open_list(AUTH_FILE, "users");
    }
}

fn enterprise_warning(who: impl Display, entry: &Value, parent: &Parent) -> Option<String> {
    (entry.get(IP_FILTERS).is_some() && is_open_source(parent.image_tag)).then(|| {
        format!("{WARNING}{who} has ip_filters, which only vmauth's enterprise build accepts")
    })
}
