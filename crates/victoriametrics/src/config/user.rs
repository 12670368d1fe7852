//! vmauth's config.

mod login;
mod options;
mod revoke;
mod route;

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use portwarden_workload::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::revoke::without_deleted_users;
use self::{
    login::{Credentials, Login},
    options::UserOptions,
    route::{Route, TargetRef},
};
use super::{
    Child, Generated, Kind, Observed, Parent, Texts,
    assembly::Assembly,
    child::Spec,
    emit::{Variables, merge},
    field::{Field, given},
    scope::Scope,
    select::{Selection, select},
};

/// The name of the file that `-auth.config` points at.
pub const AUTH_FILE: &str = "config.yaml";

/// Whom a VMAuth lets through.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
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

/// Where requests without credentials go.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Anonymous {
    /// The routes, as a VMUser has them. Give this, or `url_map` and `url_prefix`.
    #[serde(rename = "targetRefs")]
    target_refs: Vec<TargetRef>,
    /// The routes, in vmauth's own format.
    url_map: Vec<Route>,
    /// The backends of requests that match no route.
    url_prefix: Texts,
    #[serde(flatten)]
    options: UserOptions,
}

/// Someone who may pass a VMAuth, and where to.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct UserSpec {
    /// The user's name in vmauth's metrics.
    name: Option<String>,
    /// The routes. The first that matches is taken.
    target_refs: Vec<TargetRef>,
    #[serde(flatten)]
    credentials: Credentials,
    #[serde(flatten)]
    options: UserOptions,
}

/// Generates [`AUTH_FILE`] and the users' Secrets. An error is a fault of the parent's own fields.
pub fn auth_config(
    parent: &Parent,
    settings: &UserSettings,
    observed: &Observed,
) -> Result<Generated, Vec<Fault>> {
    generate(parent, settings, observed).map_err(|fault| vec![fault])
}

fn generate(
    parent: &Parent,
    settings: &UserSettings,
    observed: &Observed,
) -> Result<Generated, Fault> {
    let mut assembly = Assembly::new(parent, observed);
    let anonymous = settings
        .unauthorized_user_access_spec
        .as_ref()
        .filter(|spec| **spec != Anonymous::default());
    if let Some(spec) = anonymous
        && let Some(entry) = assembly.own(|scope| spec.build(scope))?
    {
        assembly.write(AUTH_FILE, &json!({"unauthorized_user": entry}), Variables::Expanded);
    }
    assembly.open_list(AUTH_FILE, "users");
    let selection = Selection {
        kinds: &[Kind::VMUser],
        stem: "user",
        objects: settings.user_selector.as_ref(),
        namespaces: settings.user_namespace_selector.as_ref(),
    };
    let mut taken = BTreeSet::new();
    for child in select(&[selection], settings.select_all_by_default, parent.namespace, observed)? {
        let user = assembly.child(child, |spec, scope| {
            let Spec::User(spec) = spec else { return Ok(None) };
            let (entry, login) = spec.build(child, scope)?;
            let claims = login.claims(scope.version);
            if !scope.incomplete && claims.iter().any(|claim| taken.contains(claim)) {
                // Naming the other user would say whose credentials these are.
                return Err(Field::spec().fault(
                    "vmauth could not tell it from an older VMUser",
                    "choose another user name or token",
                ));
            }
            Ok(Some((entry, claims, spec.credentials.secret(child, given(&spec.name), &login))))
        });
        if let Some((entry, claims, secret)) = user.flatten() {
            taken.extend(claims);
            assembly.generated.user_secrets.extend(secret);
            append(&mut assembly, &revoke::heading(child));
            assembly.push(AUTH_FILE, child, entry);
        }
    }
    if taken.is_empty() {
        append(&mut assembly, &nobody());
    }
    Ok(assembly.generated)
}

fn append(assembly: &mut Assembly, text: &str) {
    assembly.generated.configs.entry(AUTH_FILE.to_owned()).or_default().push_str(text);
}

/// Older releases refuse a config without users, and would go on letting the last one through.
/// This user's one route matches no path, so its name is no credential.
fn nobody() -> String {
    let route = json!({"src_paths": [r"[^\s\S]"], "url_prefix": "http://nowhere.invalid"});
    super::yaml(&json!([{"username": "nobody", "url_map": [route]}]))
}

pub(super) fn check(child: &Child, spec: &UserSpec, scope: &mut Scope) -> Result<(), Fault> {
    spec.build(child, scope).map(drop)
}

impl UserSpec {
    fn build(&self, child: &Child, scope: &mut Scope) -> Result<(Value, Login), Fault> {
        let root = Field::spec();
        let login = self.credentials.login(child, scope)?;
        let entry = merge([
            json!({"name": given(&self.name)}),
            login.keys(),
            route::routes(&self.target_refs, scope, &root)?,
            self.options.build(scope.version, &root)?,
        ]);
        Ok((entry, login))
    }
}

impl Anonymous {
    fn build(&self, scope: &mut Scope) -> Result<Value, Fault> {
        let field = Field::spec().at("unauthorizedUserAccessSpec");
        scope.version.require(91, "this field", &field)?;
        let routes = if self.url_map.is_empty() && self.url_prefix.0.is_empty() {
            route::routes(&self.target_refs, scope, &field)?
        } else if self.target_refs.is_empty() {
            let map = field
                .each("url_map", &self.url_map)
                .map(|(route, field)| route.build(scope.version, &field));
            json!({
                "url_map": map.collect::<Result<Vec<_>, _>>()?,
                "url_prefix": options::urls(&self.url_prefix.0, &field.at("url_prefix"))?,
            })
        } else {
            return Err(field
                .at("targetRefs")
                .fault("cannot be used with `url_map` or `url_prefix`", "keep one form"));
        };
        Ok(merge([routes, self.options.build(scope.version, &field)?]))
    }
}
