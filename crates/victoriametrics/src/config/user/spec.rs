//! The spec of a VMUser, and of unauthenticated access.

use k8s_openapi::api::core::v1::Secret;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    login::{Credentials, Login},
    options::{self, UserOptions},
    route::{self, Route, TargetRef},
};
use crate::config::{
    ChildId, Texts,
    field::{Field, Result, bail, given},
    mapping::join,
    scope::Scope,
};
use crate::version::Feature;

/// What is generated for a VMUser.
pub(in crate::config) struct User {
    /// Its entry in vmauth's config.
    pub entry: Value,
    /// What no other user may have too.
    pub claims: Vec<String>,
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
        let secret = self.credentials.secret(child, uid, given(&self.name), &login);
        Ok((login, secret))
    }

    pub fn build(&self, child: &ChildId, uid: Option<&str>, scope: &mut Scope) -> Result<User> {
        let root = Field::spec();
        let (login, secret) = self.login(child, uid, scope)?;
        let routes = route::routes(&self.target_refs, scope, &root)?;
        let entry = join([
            json!({"name": given(&self.name)}),
            login.keys(),
            self.options.build(routes, scope.version, &root)?,
        ]);
        Ok(User { entry, claims: login.claims(scope.version), secret })
    }
}

/// Where requests without credentials go.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Anonymous {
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

impl Anonymous {
    pub fn build(&self, scope: &mut Scope) -> Result<Value> {
        let field = Field::spec().at("unauthorizedUserAccessSpec");
        scope.version.require(Feature::UnauthorizedUser, "this field", &field)?;
        let routes = if self.url_map.is_empty() && self.url_prefix.0.is_empty() {
            route::routes(&self.target_refs, scope, &field)?
        } else if self.target_refs.is_empty() {
            let map = field
                .each("url_map", &self.url_map)
                .map(|(route, field)| route.build(scope.version, &field));
            json!({
                "url_map": map.collect::<Result<Vec<_>, _>>()?,
                "url_prefix": options::urls(&self.url_prefix.0, scope.version, &field.at("url_prefix"))?,
            })
        } else {
            bail!(
                field.at("targetRefs"),
                "cannot be used with `url_map` or `url_prefix`",
                "keep one form"
            );
        };
        self.options.build(routes, scope.version, &field)
    }
}
