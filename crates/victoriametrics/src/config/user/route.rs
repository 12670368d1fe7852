//! Which requests go to which backends.

use portwarden_model::ObjectRef;
use portwarden_workload::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::options::{Forwarding, urls};
use crate::config::{
    Texts,
    field::{Field, Result, bail, given},
    mapping::join,
    scope::Scope,
    syntax,
};
use crate::version::{Feature, Version};

const BACKEND_KINDS: [&str; 7] = [
    "VMAgent",
    "VMAlert",
    "VMAlertmanager",
    "VMSingle",
    "VMCluster/vminsert",
    "VMCluster/vmselect",
    "VMCluster/vmstorage",
];

/// What vminsert and vmselect serve below a tenant's prefix. With these, one user can have a route to each.
const TENANT_WRITES: [&str; 2] =
    ["/(newrelic|opentelemetry|influx|datadog)/.*", "/prometheus/api/v1/(write|import.*)"];
const TENANT_READS: [&str; 5] = [
    "(/prometheus)?/(vmui|graph).*",
    "/prometheus/api/v1/((label|query|series|status|export|admin/).*|rules|alerts|metadata|notifiers)",
    "/prometheus(/federate|/prettify-query|.*-debug)",
    "/api/v1/(status/.*|rules)",
    "/(admin/tenants|internal/resetRollupResultCache)",
];

/// A route to a component or to fixed URLs.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct TargetRef {
    /// The component to send to. Give this or `static`.
    crd: Option<Component>,
    /// The URLs to send to. Give this or `crd`.
    r#static: Option<Fixed>,
    /// The paths to match, as regular expressions. None, `/` or `/*` matches all.
    paths: Vec<String>,
    /// The hosts to match, as regular expressions.
    hosts: Vec<String>,
    /// A path, and perhaps a query, to append to the backend's URL.
    target_path_suffix: Option<String>,
    #[serde(flatten)]
    common: Common,
}

/// A component that this operator runs.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Component {
    /// Such as `VMSingle` or `VMCluster/vmselect`.
    kind: String,
    /// The object's name.
    name: String,
    /// The object's namespace. Defaults to this one.
    namespace: Option<String>,
}

/// Fixed URLs.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Fixed {
    /// One URL.
    url: Option<String>,
    /// Several URLs, which share the load.
    urls: Vec<String>,
}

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
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct Common {
    /// The headers to match, each as `Name: value`.
    src_headers: Vec<String>,
    /// The query parameters to match, each as `name=value` or `name=~regex`.
    src_query_args: Vec<String>,
    #[serde(flatten)]
    forwarding: Forwarding,
}

/// The keys of a user that hold its routes.
pub(super) fn routes(targets: &[TargetRef], scope: &mut Scope, field: &Field) -> Result<Value> {
    if targets.is_empty() {
        bail!(field.at("targetRefs"), "is empty", "add a route");
    }
    let map = field
        .each("targetRefs", targets)
        .map(|(target, field)| target.build(targets.len() == 1, scope, &field));
    Ok(json!({"url_map": map.collect::<Result<Vec<_>, _>>()?}))
}

impl TargetRef {
    fn build(&self, is_alone: bool, scope: &mut Scope, field: &Field) -> Result<Value> {
        let suffix = given(&self.target_path_suffix);
        let backends: Vec<_> =
            self.backends(scope, field)?.iter().map(|url| append(url, suffix)).collect();
        let kind = self.crd.as_ref().filter(|_| !is_alone).map(|component| component.kind.as_str());
        let written: Vec<_> = self.paths.iter().map(String::as_str).collect();
        let paths: &[&str] = match (written.as_slice(), kind, suffix) {
            ([], Some("VMCluster/vminsert"), None) => &["/insert/.*"],
            ([], Some("VMCluster/vminsert"), Some(_)) => &TENANT_WRITES,
            ([], Some("VMCluster/vmselect"), None) => &["/select/.*", "/admin/.*"],
            ([], Some("VMCluster/vmselect"), Some(_)) => &TENANT_READS,
            // vmauth strips the slash from the path `/`, so this must match the empty one too.
            ([] | ["/" | "/*" | "/.*"], ..) => &[".*"],
            (paths, ..) => paths,
        };
        scope.version.gate(field)("hosts", !self.hosts.is_empty(), Feature::HostRouting)?;
        patterns(&self.paths, "paths", field)?;
        let keys = json!({
            "src_paths": paths,
            "src_hosts": patterns(&self.hosts, "hosts", field)?,
            "url_prefix": urls(&backends, scope.version, &field.at("target_path_suffix"))?,
        });
        Ok(join([keys, self.common.build(scope.version, field)?]))
    }

    fn backends(&self, scope: &mut Scope, field: &Field) -> Result<Vec<String>> {
        let fixed = self.r#static.iter().flat_map(|fixed| {
            given(&fixed.url).into_iter().chain(fixed.urls.iter().map(String::as_str))
        });
        let fixed: Vec<_> = fixed.map(str::to_owned).collect();
        match (&self.crd, fixed.is_empty()) {
            (Some(component), true) => component.url(scope, &field.at("crd")).map(|url| vec![url]),
            (None, false) => urls(&fixed, scope.version, &field.at("static")).map(<[_]>::to_vec),
            _ => Err(field.fault("must have exactly one of `crd` and `static`", "keep or add one")),
        }
    }
}

impl Component {
    fn url(&self, scope: &mut Scope, field: &Field) -> Result<String> {
        let mut kinds = BACKEND_KINDS.into_iter();
        let Some(kind) = kinds.find(|kind| kind.eq_ignore_ascii_case(&self.kind)) else {
            let help = format!("use `static`, or one of {}", BACKEND_KINDS.join(", "));
            bail!(field.at("kind"), "is not a kind that Portwarden runs", help);
        };
        let namespace = given(&self.namespace).unwrap_or(scope.namespace);
        match scope.backends.get(&ObjectRef::new(kind, Some(namespace), &self.name)) {
            Some(url) => Ok(url.clone()),
            // Offline, it may well exist in the cluster.
            None if scope.entropy.is_none() => {
                scope.incomplete = true;
                Ok("http://unknown.invalid".to_owned())
            }
            None => Err(Fault::missing(&field.0, format!("{kind} {namespace}/{}", self.name))),
        }
    }
}

impl Route {
    pub fn build(&self, version: Version, field: &Field) -> Result<Value> {
        let Common { src_headers, src_query_args, .. } = &self.common;
        let conditions = [&self.src_paths, &self.src_hosts, src_headers, src_query_args];
        if conditions.iter().all(|list| list.is_empty()) || self.url_prefix.0.is_empty() {
            bail!(field, "lacks a condition or a backend", "give `src_paths` and `url_prefix`");
        }
        version.gate(field)("src_hosts", !self.src_hosts.is_empty(), Feature::HostRouting)?;
        let keys = json!({
            "src_paths": patterns(&self.src_paths, "src_paths", field)?,
            "src_hosts": patterns(&self.src_hosts, "src_hosts", field)?,
            "url_prefix": urls(&self.url_prefix.0, version, &field.at("url_prefix"))?,
        });
        Ok(join([keys, self.common.build(version, field)?]))
    }
}

impl Common {
    fn build(&self, version: Version, field: &Field) -> Result<Value> {
        let gate = version.gate(field);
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
        Ok(join([keys, self.forwarding.build(version, field)?]))
    }
}

fn patterns<'a>(patterns: &'a [String], name: &str, field: &Field) -> Result<&'a [String]> {
    for (pattern, field) in field.each(name, patterns) {
        syntax::regex(pattern, &field)?;
    }
    Ok(patterns)
}

/// Joins the paths and the queries of a URL and a suffix.
fn append(url: &str, suffix: Option<&str>) -> String {
    let Some(suffix) = suffix else { return url.to_owned() };
    let [(base, base_query), (path, query)] =
        [url, suffix].map(|part| part.split_once('?').unwrap_or((part, "")));
    let joined = format!("{}/{}", base.trim_end_matches('/'), path.trim_matches('/'));
    let queries: Vec<_> =
        [base_query, query].into_iter().filter(|query| !query.is_empty()).collect();
    if queries.is_empty() { joined } else { format!("{joined}?{}", queries.join("&")) }
}
