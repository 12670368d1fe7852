//! From a release's values to a `Workload`, the objects around it, and what the admin API is to be told.
//!
//! `import`, `render`, `check` and the operator all go through here. A step that refuses a value goes on, so that all
//! refusals come at once.

mod access;
pub(crate) mod accounts;
pub(crate) mod cert_manager;
mod config;
mod console;
mod context;
mod fields;
mod host;
mod init;
pub(crate) mod listeners;
mod patch;
mod placement;
mod pod;
pub(crate) mod properties;
mod resources;
mod storage;
mod surroundings;
mod template;
pub(crate) mod tls;

use std::collections::BTreeMap;

use portwarden_model::Finding;
use serde_json::{Value as Json, json};

use self::{
    accounts::Accounts,
    console::Console,
    context::{Context, Mount},
    listeners::{Declared, Defaults},
    properties::Properties,
    tls::Certificate,
};
pub(crate) use self::{storage::DATA_VOLUME, surroundings::node_rule};
use crate::{
    admin::Access, merged::Merged, rules::invalid_chart_value, running::Running, values::Value,
};

pub(crate) type Labels = BTreeMap<String, String>;

/// The container that runs the broker.
pub(crate) const BROKER: &str = "redpanda";

/// What the values cannot say.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub defaults: Defaults,
    /// An import has no Console, and lists a field that we do not know in place of refusing it.
    pub is_import: bool,
    pub running: &'a Running,
}

/// A release as plain data. It has no `Debug`, as it holds credentials.
pub(crate) struct Lowering {
    pub name: String,
    pub replicas: u32,
    pub workload: Json,
    /// What the pods need, but for Secrets and certificates.
    pub objects: Vec<Json>,
    /// The Secrets for the credentials that are written in the values.
    pub secrets: Vec<Json>,
    pub certificates: Vec<Certificate>,
    /// The Secrets of all certificates, issued or given.
    pub tls_secrets: Vec<String>,
    /// The host that external-dns publishes for each broker's load balancer, if it does.
    pub published_hosts: Vec<String>,
    pub selector: Labels,
    /// Whether the claim of a broker that has left goes with it.
    pub deletes_retired_claims: bool,
    pub listeners: Vec<Declared>,
    pub access: Access,
    pub accounts: Option<Accounts>,
    pub properties: Properties,
    /// Its objects are among the others.
    pub console: Option<Console>,
    /// What the user should know, such as a setting without effect.
    pub notes: Vec<String>,
}

impl Lowering {
    /// The type and metadata of a further object.
    pub fn object(&self, api_version: &str, kind: &str, name: &str) -> Json {
        let mut metadata = self.workload["metadata"].clone();
        metadata["name"] = json!(name);
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }
}

/// Why values cannot be lowered.
pub(crate) struct Refused {
    pub findings: Vec<Finding>,
    /// Whether one is about a variable or an encrypted value, which a GitOps tool may yet replace.
    pub is_templated: bool,
}

pub(crate) fn lower(merged: &Merged, options: Options) -> Result<Lowering, Refused> {
    let mut context = Context::new(merged, options);
    check_types(&mut context);
    context.passed()?;

    let chosen = listeners::choose(&mut context);
    let listeners: Vec<_> =
        chosen.iter().map(|one| listeners::declare(&mut context, one)).collect();
    let accounts = accounts::of(&mut context, &chosen);
    let (properties, cache_directory) = properties::of(&mut context, accounts.as_ref());
    let files = config::files(&mut context, &chosen, cache_directory.as_ref());
    let access = access::of(&mut context, &chosen, accounts.as_ref());
    let mut objects = config::config_maps(&mut context, &files, &properties);
    objects.extend(surroundings::objects(&mut context, &access));
    let image = pod::image(&mut context);
    let mut spec = pod::workload_spec(&mut context, &image, &access, &properties);
    spec["listeners"] = listeners.iter().map(|listener| listener.json.clone()).collect();
    let published_hosts = host::published(&mut context);
    let deletes_retired_claims = storage::deletes_retired_claims(&mut context);
    let mut console = console::of(&mut context, &chosen, accounts.as_ref());
    context.passed()?;

    let mut workload = context.object("portwarden.dev/v1alpha1", "Workload", &context.name);
    workload["spec"] = spec;
    let secrets = accounts::secret(&context, accounts.as_ref());
    let secrets = secrets.into_iter().chain(properties.secret(&context)).collect();
    objects.extend(console.iter_mut().flat_map(|console| console.objects.drain(..)));
    objects.iter_mut().chain([&mut workload]).for_each(portwarden_workload::drop_nulls);
    Ok(Lowering {
        replicas: context.replicas(),
        tls_secrets: context.mounts.iter().filter_map(Mount::secret).collect(),
        published_hosts,
        workload,
        objects,
        secrets,
        deletes_retired_claims,
        listeners,
        access,
        accounts,
        properties,
        console,
        name: context.name,
        certificates: context.certificates,
        selector: context.selector,
        notes: context.notes,
    })
}

/// What follows from a malformed value would only be noise.
fn check_types(context: &mut Context) {
    let (merged, values) = (context.merged, context.values);
    if let Some(findings) =
        invalid_chart_value::check(merged).filter(|_| !merged.release.is_partial)
    {
        context.refusals.extend(findings);
    } else {
        context.is_templated = true;
        let help = "write them out, as `helm get values` does";
        context.refuse(values, "some are templated, or kept elsewhere", help);
    }
    if merged.replicas() > portwarden_workload::MAX_EXPOSED_REPLICAS {
        let help = format!("use at most {}", portwarden_workload::MAX_EXPOSED_REPLICAS);
        context.refuse(&values.at("statefulset.replicas"), "there are too many brokers", &help);
    }
    fields::check(context);
}

/// `None` in place of an empty list or mapping.
fn unless_empty(json: Json) -> Option<Json> {
    Some(json).filter(|json| ![Json::Null, json!([]), json!({})].contains(json))
}

/// Whether a name is safe in a path, a shell and a YAML key.
fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// The first of these that is given.
fn first<'a>(values: &Value<'a>, paths: &[&str]) -> Option<Value<'a>> {
    paths.iter().map(|path| values.at(path)).find(|value| value.is_written() && !value.is_empty())
}
