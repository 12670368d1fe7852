//! Routes in vmauth's own format, and what all routes have.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    builder::Builder,
    options::{Forwarding, or},
};
use crate::config::{
    Texts,
    field::{Field, Result, bail},
    mapping::join,
    syntax,
};
use crate::version::Feature;

/// A route in vmauth's own format.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Route {
    /// The paths to match, as regular expressions.
    src_paths: Vec<String>,
    /// The hosts to match, as regular expressions.
    src_hosts: Vec<String>,
    /// The backends.
    url_prefix: Texts,
    #[serde(flatten)]
    common: Common,
}

/// What both forms of a route have.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Common {
    /// The headers to match, each as `Name: value`.
    src_headers: Vec<String>,
    /// The query parameters to match, each as `name=value` or `name=~regex`.
    src_query_args: Vec<String>,
    #[serde(flatten)]
    forwarding: Forwarding,
}

impl Route {
    pub fn build(&self, builder: &Builder, field: &Field) -> Result<Value> {
        let Common { src_headers, src_query_args, .. } = &self.common;
        let conditions = [&self.src_paths, &self.src_hosts, src_headers, src_query_args];
        if conditions.iter().all(|list| list.is_empty()) || self.url_prefix.0.is_empty() {
            bail!(field, "lacks a condition or a backend", "give `src_paths` and `url_prefix`");
        }
        builder.scope.version.gate(field)(
            "src_hosts",
            !self.src_hosts.is_empty(),
            Feature::HostRouting,
        )?;
        let keys = json!({
            "src_paths": patterns(&self.src_paths, "src_paths", field)?,
            "src_hosts": patterns(&self.src_hosts, "src_hosts", field)?,
            "url_prefix": builder.urls(&self.url_prefix.0, &field.at("url_prefix"))?,
        });
        Ok(join([keys, self.common.build(builder, field)?]))
    }
}

impl Common {
    pub fn sets_headers(&self) -> bool {
        self.forwarding.sets_headers()
    }

    /// Its fields, and where it has none those of `base`.
    pub fn over(&self, base: &Self) -> Self {
        Self {
            src_headers: or(&self.src_headers, &base.src_headers),
            src_query_args: or(&self.src_query_args, &base.src_query_args),
            forwarding: self.forwarding.over(&base.forwarding),
        }
    }

    pub fn build(&self, builder: &Builder, field: &Field) -> Result<Value> {
        let gate = builder.scope.version.gate(field);
        gate("src_headers", !self.src_headers.is_empty(), Feature::HeaderAndQueryRouting)?;
        gate("src_query_args", !self.src_query_args.is_empty(), Feature::HeaderAndQueryRouting)?;
        for (argument, field) in field.each("src_query_args", &self.src_query_args) {
            let pattern = argument.split_once('=').and_then(|(_, value)| value.strip_prefix('~'));
            pattern.map(|pattern| syntax::regex(pattern, &field)).transpose()?;
        }
        let keys = json!({
            "src_headers": syntax::headers(&self.src_headers, &field.at("src_headers"))?,
            "src_query_args": self.src_query_args,
        });
        Ok(join([keys, self.forwarding.build(builder, field)?]))
    }
}

pub(super) fn patterns<'a>(
    patterns: &'a [String],
    name: &str,
    field: &Field,
) -> Result<&'a [String]> {
    for (pattern, field) in field.each(name, patterns) {
        syntax::regex(pattern, &field)?;
    }
    Ok(patterns)
}
