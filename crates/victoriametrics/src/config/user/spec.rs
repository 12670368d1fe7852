//! The spec of a VMUser.

use k8s_openapi::api::core::v1::Secret;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    builder::Builder,
    ip_filters::IP_FILTERS,
    jwt::JWT,
    login::{Credentials, Login},
    options::UserOptions,
    target::{NamedTargets, TargetRef, Targets},
};
use crate::config::{
    ChildId,
    field::{Field, Result, given},
    mapping::join,
    scope::Scope,
};

/// What is generated for a VMUser.
pub(in crate::config) struct User {
    /// Its entry in vmauth's config.
    pub entry: Value,
    /// What no other user may have too.
    pub claims: Vec<String>,
    /// Who may log in, from where, and what the backends are shown. No version with others may stand in for it.
    pub access: Vec<String>,
    /// Whether the entry has a secret under a key that does not say so.
    pub quotes_credentials: bool,
    /// Where its clients find the credentials.
    pub secret: Option<Secret>,
}

/// A user of a VMAuth, and its routes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::config) struct UserSpec {
    /// The user's name in vmauth's metrics.
    name: Option<String>,
    /// The routes. The first that matches is taken.
    target_refs: Vec<TargetRef>,
    #[serde(flatten)]
    credentials: Credentials,
    #[serde(flatten)]
    options: UserOptions,
}

impl UserSpec {
    /// Its credentials, and the Secret in which its clients find them.
    pub(super) fn login(
        &self,
        child: &ChildId,
        uid: Option<&str>,
        scope: &mut Scope,
    ) -> Result<(Login, Option<Secret>)> {
        let login = self.credentials.login(child, scope)?;
        let secret = self.credentials.secret(child, uid, given(&self.name), &login)?;
        Ok((login, secret))
    }

    /// The `ip_filters` that it sets itself, which is an empty mapping if there are none.
    pub(super) fn ip_filters(&self, scope: &Scope) -> Result<Value> {
        let (root, version) = (Field::spec(), scope.version);
        let routes = root.each("targetRefs", &self.target_refs);
        let routes = routes.map(|(target, field)| (&target.ip_filters, field));
        self.options.ip_filters.with_those_of_routes(routes, version, &root)
    }

    /// For any VMAuth. It is incomplete if it names one of the VMAuth's routes.
    pub fn build(&self, child: &ChildId, uid: Option<&str>, scope: &mut Scope) -> Result<User> {
        self.build_with(None, child, uid, scope)
    }

    pub(super) fn build_with(
        &self,
        named: Option<&NamedTargets>,
        child: &ChildId,
        uid: Option<&str>,
        scope: &mut Scope,
    ) -> Result<User> {
        let root = Field::spec();
        let (login, secret) = self.login(child, uid, scope)?;
        let claims = login.claims(scope.version);
        let has_jwt = matches!(login, Login::Jwt(_));
        let mut builder = Builder { has_jwt, ..Builder::new(scope, named) };
        let targets = Targets::resolve(&self.target_refs, &mut builder, &root)?;
        let routes = targets.build(&mut builder, &root)?;
        targets.refuse_lent_variables(&routes)?;
        let mut entry = self.options.build(routes, targets.ip_filters(), &mut builder, &root)?;
        let identity = join([json!({"name": given(&self.name)}), login.keys()]);
        for (key, value) in identity.as_object().into_iter().flatten() {
            entry[key] = value.clone();
        }
        let quotes_credentials = self.credentials.quotes_keys() || !builder.credentials.is_empty();
        let limits = [JWT, IP_FILTERS].into_iter().filter_map(|key| entry.get(key));
        let access = claims.iter().cloned().chain(limits.map(Value::to_string));
        let access = access.chain(builder.credentials).collect();
        Ok(User { entry, claims, access, quotes_credentials, secret })
    }
}
