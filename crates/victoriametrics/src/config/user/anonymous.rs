//! Where requests without credentials go.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    builder::Builder,
    ip_filters::IP_FILTERS,
    options::UserOptions,
    route::Route,
    target::{TargetRef, Targets},
};
use crate::config::{
    Texts,
    field::{Field, Result, bail},
};
use crate::version::Feature;

/// The fields of a VMAuth that say so, in their two forms.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AnonymousSettings {
    /// Where requests without credentials go. Without it they are refused.
    unauthorized_user_access_spec: Anonymous,
    /// The older form of its `url_map`.
    unauthorized_access_config: Vec<Route>,
    /// The options of that older form.
    #[serde(flatten)]
    options: UserOptions,
}

/// Where requests without credentials go.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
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

impl AnonymousSettings {
    /// The value of `unauthorized_user`, if there is one.
    pub fn build(&self, builder: &mut Builder) -> Result<Option<Value>> {
        let (root, name) = (Field::spec(), "unauthorizedAccessConfig");
        let (newer, routes) =
            (&self.unauthorized_user_access_spec, &self.unauthorized_access_config);
        let has_newer = *newer != Anonymous::default();
        if routes.is_empty() {
            // Upstream ignores it, and it reads as a filter for all users.
            if self.options.ip_filters.is_set() {
                bail!(
                    root.at(IP_FILTERS),
                    "applies only to `unauthorizedAccessConfig`, which is not set",
                    "set it in each VMUser, and in `unauthorizedUserAccessSpec`"
                );
            }
            return has_newer.then(|| newer.build(builder)).transpose();
        }
        if has_newer {
            bail!(root.at(name), "cannot be used with `unauthorizedUserAccessSpec`", "keep one");
        }
        builder.scope.version.require(Feature::UnauthorizedUser, "this field", &root.at(name))?;
        let routes = json!({"url_map": url_map(routes, name, builder, &root)?});
        self.options.build(routes, [], builder, &root).map(Some)
    }

    pub fn note(&self) -> Option<String> {
        let is_idle =
            self.unauthorized_access_config.is_empty() && self.options != UserOptions::default();
        is_idle.then(|| {
            "user options in the spec itself, such as headers, are not used, as it has no unauthorizedAccessConfig".to_owned()
        })
    }
}

impl Anonymous {
    fn build(&self, builder: &mut Builder) -> Result<Value> {
        let field = Field::spec().at("unauthorizedUserAccessSpec");
        builder.scope.version.require(Feature::UnauthorizedUser, "this field", &field)?;
        let targets = Targets::resolve(&self.target_refs, builder, &field)?;
        let routes = if self.url_map.is_empty() && self.url_prefix.0.is_empty() {
            targets.build(builder, &field)?
        } else if self.target_refs.is_empty() {
            json!({
                "url_map": url_map(&self.url_map, "url_map", builder, &field)?,
                "url_prefix": builder.urls(&self.url_prefix.0, &field.at("url_prefix"))?,
            })
        } else {
            bail!(
                field.at("targetRefs"),
                "cannot be used with `url_map` or `url_prefix`",
                "keep one form"
            );
        };
        self.options.build(routes, targets.ip_filters(), builder, &field)
    }
}

fn url_map(routes: &[Route], name: &str, builder: &Builder, parent: &Field) -> Result<Vec<Value>> {
    parent.each(name, routes).map(|(route, field)| route.build(builder, &field)).collect()
}
