//! A route to a component or to fixed URLs, and the named routes that a VMAuth lends to its users.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use portwarden_workload::Fault;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    backend::{Components, Fixed, Query, QueryArg, UNKNOWN_URL, append},
    builder::Builder,
    ip_filters::{IP_FILTERS, IpFilters},
    options::or,
    route::{Common, patterns},
};
use crate::config::{
    SecretKey,
    emit::find_variable,
    field::{Field, Result, bail, given},
    mapping::join,
    scope::Scope,
};
use crate::version::Feature;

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
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct TargetRef {
    /// An entry of the VMAuth's `defaultTargetRefs`, which gives the fields that are left out here.
    name: String,
    /// The component to send to. Give this or `static`.
    crd: Option<Components>,
    /// The URLs to send to. Give this or `crd`.
    r#static: Option<Fixed>,
    /// The paths to match, as regular expressions. None, `/` or `/*` matches all.
    paths: Vec<String>,
    /// The hosts to match, as regular expressions.
    hosts: Vec<String>,
    /// A path, and perhaps a query, to append to the backend's URL.
    target_path_suffix: Option<String>,
    /// Parameters to set in the backend's URL.
    query_args: Vec<QueryArg>,
    /// The login to show to the backend.
    #[serde(rename = "targetRefBasicAuth")]
    basic_auth: BackendLogin,
    /// The user's `ip_filters`, if every route has the same.
    pub ip_filters: IpFilters,
    #[serde(flatten)]
    common: Common,
}

/// A user name and password for a backend.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
struct BackendLogin {
    /// The Secret key that holds the user name.
    username: SecretKey,
    /// The Secret key that holds the password.
    password: SecretKey,
}

/// A VMAuth's `defaultTargetRefs`.
pub(super) struct NamedTargets<'a>(BTreeMap<&'a str, &'a TargetRef>);

impl<'a> NamedTargets<'a> {
    pub fn new(targets: &'a [TargetRef]) -> Result<Self> {
        let mut named = BTreeMap::new();
        for (target, field) in Field::spec().each("defaultTargetRefs", targets) {
            if target.name.is_empty() || named.insert(target.name.as_str(), target).is_some() {
                bail!(
                    field.at("name"),
                    "is missing, or that of an earlier entry",
                    "give each entry its own name"
                );
            }
        }
        Ok(Self(named))
    }
}

/// The routes of one user, with the fields of the entries that they name.
pub(super) struct Targets(Vec<Target>);

struct Target {
    spec: TargetRef,
    /// Whether the VMAuth chose its backend.
    is_lent: bool,
    field: Field,
}

impl Targets {
    pub fn resolve(written: &[TargetRef], builder: &mut Builder, user: &Field) -> Result<Self> {
        let targets = user.each("targetRefs", written);
        let targets = targets.map(|(target, field)| target.resolve(builder, field));
        targets.collect::<Result<_>>().map(Self)
    }

    pub fn ip_filters(&self) -> impl Iterator<Item = (&IpFilters, Field)> {
        self.0.iter().map(|target| (&target.spec.ip_filters, target.field.clone()))
    }

    /// The keys of a user that hold its routes.
    pub fn build(&self, builder: &mut Builder, user: &Field) -> Result<Value> {
        if self.0.is_empty() {
            bail!(user.at("targetRefs"), "is empty", "add a route");
        }
        let map = self.0.iter().map(|target| target.build(self.0.len() == 1, builder));
        Ok(json!({"url_map": map.collect::<Result<Vec<_>, _>>()?}))
    }

    /// A VMUser's entry is plain text to vmauth, so a variable that it got from the VMAuth would stay as it is.
    pub fn refuse_lent_variables(&self, routes: &Value) -> Result<()> {
        for (index, Target { spec, field, .. }) in self.0.iter().enumerate() {
            if !spec.name.is_empty() && find_variable(&routes["url_map"][index]).is_some() {
                bail!(
                    field.at("name"),
                    "gives a route with a `%{NAME}`, which a VMUser does not get from a named route",
                    "write the value out"
                );
            }
        }
        Ok(())
    }
}

impl TargetRef {
    fn has_backend(&self) -> bool {
        self.crd.is_some() || self.fixed_urls().next().is_some()
    }

    fn fixed_urls(&self) -> impl Iterator<Item = String> {
        self.r#static.iter().flat_map(Fixed::urls)
    }

    fn resolve(&self, builder: &mut Builder, field: Field) -> Result<Target> {
        if self.name.is_empty() {
            return Ok(Target { spec: self.clone(), is_lent: false, field });
        }
        let Some(named) = builder.named else {
            builder.scope.incomplete = true;
            let r#static = Some(Fixed::of(UNKNOWN_URL));
            let spec = self.over(&Self { r#static, ..Self::default() });
            return Ok(Target { spec, is_lent: false, field });
        };
        let Some(base) = named.0.get(self.name.as_str()) else {
            let what = format!("the entry {:?} of the VMAuth's defaultTargetRefs", self.name);
            return Err(Fault::missing(field.at("name").0, what));
        };
        if base.ip_filters.is_set()
            && self.ip_filters.is_set()
            && base.ip_filters != self.ip_filters
        {
            bail!(field.at(IP_FILTERS), "differs from that of the VMAuth's route", "remove it");
        }
        let may_hold_credentials = base.common.sets_headers()
            || given(&base.target_path_suffix).is_some()
            || !base.query_args.is_empty();
        let redirects = self.has_backend() && base.has_backend();
        if redirects && may_hold_credentials && !builder.scope.is_trusted() {
            bail!(
                field,
                "would send the headers and parameters of the VMAuth's route to another backend",
                "remove `name`, or the backend"
            );
        }
        Ok(Target { spec: self.over(base), is_lent: !self.has_backend(), field })
    }

    /// Its fields, and where it has none those of `base`.
    fn over(&self, base: &Self) -> Self {
        let backend = if self.has_backend() { self } else { base };
        let suffix = given(&self.target_path_suffix).or(given(&base.target_path_suffix));
        Self {
            name: self.name.clone(),
            crd: backend.crd.clone(),
            r#static: backend.r#static.clone(),
            paths: or(&self.paths, &base.paths),
            hosts: or(&self.hosts, &base.hosts),
            target_path_suffix: suffix.map(str::to_owned),
            query_args: or(&self.query_args, &base.query_args),
            basic_auth: or(&self.basic_auth, &base.basic_auth),
            ip_filters: or(&self.ip_filters, &base.ip_filters),
            common: self.common.over(&base.common),
        }
    }
}

impl Target {
    fn build(&self, is_alone: bool, builder: &mut Builder) -> Result<Value> {
        let Self { spec, field, .. } = self;
        let suffix = given(&spec.target_path_suffix);
        let query = Query::new(&spec.query_args, field)?;
        builder.credentials.extend(query.credentials());
        let backends = self.backends(builder)?;
        let backends: Vec<_> = backends.iter().map(|url| append(url, suffix)).collect();
        builder.scope.version.gate(field)("hosts", !spec.hosts.is_empty(), Feature::HostRouting)?;
        patterns(&spec.paths, "paths", field)?;
        builder.urls(&backends, &field.at("target_path_suffix"))?;
        let backends: Vec<_> = backends.into_iter().map(|url| query.set_in(url)).collect();
        let keys = json!({
            "src_paths": self.paths(is_alone),
            "src_hosts": patterns(&spec.hosts, "hosts", field)?,
            "url_prefix": builder.urls(&backends, &field.at("query_args"))?,
        });
        let mut common = spec.common.build(builder, field)?;
        let login = spec.basic_auth.header(builder.scope, &field.at("targetRefBasicAuth"))?;
        if let Some(header) = login {
            let others = common["headers"].as_array().into_iter().flatten().cloned();
            common["headers"] = others.chain([json!(header)]).collect();
            builder.credentials.push(header);
        }
        Ok(join([keys, common]))
    }

    fn paths(&self, is_alone: bool) -> Vec<&str> {
        let TargetRef { crd, paths, target_path_suffix, .. } = &self.spec;
        let kind = crd.as_ref().filter(|_| !is_alone).map(|components| components.kind.as_str());
        let written: Vec<_> = paths.iter().map(String::as_str).collect();
        let paths: &[&str] = match (written.as_slice(), kind, given(target_path_suffix)) {
            ([], Some("VMCluster/vminsert"), Some(_)) => &TENANT_WRITES,
            ([], Some("VMCluster/vmselect"), Some(_)) => &TENANT_READS,
            ([], Some("VMCluster/vmselect"), None) => &["/select/.*", "/admin/.*"],
            ([], Some("VMCluster/vminsert" | "VLCluster/vlinsert" | "VTCluster/vtinsert"), _) => {
                &["/insert/.*"]
            }
            ([], Some("VLCluster/vlselect" | "VTCluster/vtselect"), _) => &["/select/.*"],
            // vmauth strips the slash from the path `/`, so this must match the empty one too.
            ([] | ["/" | "/*" | "/.*"], ..) => &[".*"],
            (paths, ..) => paths,
        };
        paths.to_vec()
    }

    fn backends(&self, builder: &mut Builder) -> Result<Vec<String>> {
        let Self { spec, is_lent, field } = self;
        let fixed: Vec<_> = spec.fixed_urls().collect();
        let scope = &mut *builder.scope;
        let home = if *is_lent { scope.parent.namespace } else { scope.namespace };
        match (&spec.crd, fixed.is_empty()) {
            (Some(components), true) => components.urls(home, scope, &field.at("crd")),
            (None, false) => builder.urls(&fixed, &field.at("static")).map(<[_]>::to_vec),
            _ => Err(field.fault("must have exactly one of `crd` and `static`", "keep or add one")),
        }
    }
}

impl BackendLogin {
    fn header(&self, scope: &mut Scope, field: &Field) -> Result<Option<String>> {
        let username = scope.secret(Some(&self.username), &field.at("username"))?;
        let password = scope.secret(Some(&self.password), &field.at("password"))?;
        let [username, password] = [username, password].map(|value| Some(value?.text.trim()));
        let Some(username) = username else {
            if password.is_some() {
                bail!(field.at("username"), "is missing", "refer to a Secret key that holds it");
            }
            return Ok(None);
        };
        let login = BASE64_STANDARD.encode(format!("{username}:{}", password.unwrap_or_default()));
        Ok(Some(format!("Authorization: Basic {login}")))
    }
}
