//! A `Redpanda` resource as the objects that run it. `render`, `check` and the operator share this.

use std::collections::BTreeMap;

use portwarden_manifest::Object;
use portwarden_model::{
    Finding, Rule,
    names::{DNS_ANNOTATION, POD_NAME_LABEL},
};
use portwarden_plan::contents;
use portwarden_product::Unit;
use portwarden_rollout::annotation;
use portwarden_workload::{
    Contents, Fault, Input, Namespace, Observed, RenderedObject, Workload, render, text_of,
};
use serde_json::{Value as Json, json};

use crate::{
    lower::{self, Labels, Lowering, Options, Refused, listeners::Defaults},
    merged::Merged,
    running::{INHERITED_ANNOTATION, Running},
};

pub(crate) const VALUES: &str = "/spec/clusterSpec";
/// The resource's annotations that its StatefulSet gets. The budget is not among them: it is one broker.
const ROLLOUT_SETTINGS: [&str; 4] = [
    annotation::CANARY_SECONDS,
    annotation::PAUSE_SECONDS,
    annotation::PAUSED,
    annotation::PROGRESS_DEADLINE_SECONDS,
];

/// Lowers a resource, and refuses what stands beside its values.
pub(crate) fn lower(merged: &Merged, running: &Running) -> Result<Lowering, Refused> {
    let options = Options { defaults: Defaults::WhereNoneIsWritten, is_import: false, running };
    let mut findings = unsupported(merged.release.object);
    match lower::lower(merged, options) {
        Ok(lowering) if findings.is_empty() => Ok(lowering),
        Ok(_) => Err(Refused { findings, is_templated: false }),
        Err(refused) => {
            findings.extend(refused.findings);
            Err(Refused { findings, ..refused })
        }
    }
}

fn unsupported(resource: &Object) -> Vec<Finding> {
    let spec = resource.root().get("spec");
    let refuse = |(key, value): (&str, portwarden_manifest::Node)| {
        let (path, place, help) = match key {
            "clusterSpec" => return None,
            "chartRef" => (
                "chartRef.useFlux",
                value.get("useFlux"),
                "set it to false under Redpanda's operator first",
            ),
            "migration" => (
                "migration.enabled",
                value.get("enabled"),
                "migrate under Redpanda's operator first",
            ),
            _ => (key, value, "remove it, or move it under clusterSpec"),
        };
        let message = format!("spec.{path} cannot be used: Portwarden does not support it");
        let finding = Finding::error(Rule::InvalidChartValue, message).help(help);
        (place.exists() && place.as_bool() != Some(false))
            .then(|| finding.at(resource.reference(), place.span(), ""))
    };
    spec.entries().filter_map(refuse).collect()
}

/// The brokers, and Console if it is made.
pub(crate) type Units = (Unit, Option<Unit>);

/// The `Workload`s of a lowering, before they are rendered.
pub(crate) struct Draft<'a> {
    lowering: &'a Lowering,
    brokers: Workload,
    console: Option<Workload>,
    /// The ConfigMaps and Secrets that the lowering makes.
    own_inputs: BTreeMap<Input, Option<Contents>>,
}

impl<'a> Draft<'a> {
    pub fn new(lowering: &'a Lowering) -> Result<Self, Vec<Fault>> {
        let read = |json, selector: &Labels| {
            let mut workload = Workload::from_json(json)?;
            workload.spec.lowering.selector.clone_from(selector);
            // The cluster has that password from its first start, so a change is nothing to restart for.
            let password = lowering.accounts.as_ref().map(|accounts| &accounts.bootstrap.password);
            workload.spec.lowering.versioned_secret = password.map(|key| key.name.clone());
            Ok(workload)
        };
        let brokers = read(&lowering.workload, &lowering.selector);
        let console = lowering.console.as_ref().map(|own| read(&own.workload, &own.selector));
        Ok(Self {
            lowering,
            brokers: brokers.map_err(|faults| blame(faults, |field| origin(lowering, field)))?,
            console: console.transpose().map_err(|faults| blame(faults, in_console))?,
            own_inputs: own_inputs(lowering),
        })
    }

    /// The user's ConfigMaps and Secrets, which must exist. Certificates may come later, as they may be issued for us.
    pub fn inputs(&self) -> Vec<Input> {
        let lowering = self.lowering;
        let bootstrap = lowering.accounts.iter().map(|accounts| &accounts.bootstrap);
        let generated = bootstrap.filter(|user| user.is_generated).map(|user| &user.password.name);
        let later: Vec<_> =
            generated.chain(&lowering.tls_secrets).map(|name| Input::secret(name)).collect();
        let is_users =
            |input: &Input| !later.contains(input) && !self.own_inputs.contains_key(input);
        self.console
            .iter()
            .chain([&self.brokers])
            .flat_map(Workload::inputs)
            .filter(is_users)
            .collect()
    }

    /// `inputs` has those of [`Self::inputs`] that could be looked up.
    pub fn render(
        self,
        resource: &Object,
        running: &Running,
        mut inputs: BTreeMap<Input, Option<Contents>>,
        namespace: Namespace,
    ) -> Result<Units, Vec<Fault>> {
        let Self { lowering, brokers, console, own_inputs } = self;
        inputs.extend(own_inputs);
        let observed = Observed { inputs, namespace, ..Observed::default() };
        let mut brokers =
            unit(brokers, &lowering.workload, &observed, |field| origin(lowering, field))?;
        for RenderedObject { json, .. } in &mut brokers.rendered.objects {
            match text_of(&json["kind"]) {
                "Service" => finish_service(lowering, json),
                "StatefulSet" => finish_set(lowering, resource, running, json),
                _ => {}
            }
        }
        let console = console.zip(lowering.console.as_ref());
        let console =
            console.map(|(workload, own)| unit(workload, &own.workload, &observed, in_console));
        Ok((brokers, console.transpose()?))
    }
}

fn own_inputs(lowering: &Lowering) -> BTreeMap<Input, Option<Contents>> {
    let objects = lowering.objects.iter().chain(&lowering.secrets);
    let entry = |json: &Json| {
        let name = text_of(&json["metadata"]["name"]);
        let input = match text_of(&json["kind"]) {
            "ConfigMap" => Input::config_map(name),
            "Secret" => Input::secret(name),
            _ => return None,
        };
        Some((input, Some(contents(&Object::from_json(json)))))
    };
    objects.filter_map(entry).collect()
}

/// Renders a `Workload`, and gives its objects the labels and annotations that it has in `written`.
fn unit(
    workload: Workload,
    written: &Json,
    observed: &Observed,
    origin: impl Fn(&str) -> String,
) -> Result<Unit, Vec<Fault>> {
    let mut rendered = render(&workload, observed).map_err(|faults| blame(faults, &origin))?;
    let password = workload.spec.lowering.versioned_secret.as_deref().map(Input::secret);
    rendered
        .notes
        .retain(|note| password.as_ref().is_none_or(|own| !note.starts_with(&format!("{own} "))));
    for object in &mut rendered.objects {
        object.trace(&origin);
        for section in ["labels", "annotations"] {
            let entries = written["metadata"][section].as_object().into_iter().flatten();
            for (key, value) in entries.filter(|(key, _)| !key.ends_with("/managed-by")) {
                object.json["metadata"][section][key] = value.clone();
            }
        }
    }
    Ok(Unit { workload, rendered, config: None })
}

/// An object around the `Workload`.
pub(crate) fn beside(lowering: &Lowering, json: Json) -> RenderedObject {
    RenderedObject::beside(&lowering.name, json, Vec::new())
}

/// An external port keeps the chart's name, by which routes and policies know it.
fn finish_service(lowering: &Lowering, service: &mut Json) {
    if service["spec"]["type"] == "ClusterIP" {
        return;
    }
    for port in service["spec"]["ports"].as_array_mut().into_iter().flatten() {
        let own = lowering.listeners.iter().find(|listener| listener.json["name"] == port["name"]);
        let name = own.map(|listener| &listener.service_port_name);
        if let Some(name) = name.filter(|name| portwarden_model::dns::is_label(name)) {
            port["name"] = json!(name);
        }
    }
    let host = ordinal_served_by(service)
        .and_then(|ordinal| lowering.published_hosts.get(ordinal as usize));
    if let Some(host) = host {
        service["metadata"]["annotations"][DNS_ANNOTATION] = json!(host);
    }
}

/// The broker that a Service leads to, if it leads to only one.
pub(crate) fn ordinal_served_by(service: &Json) -> Option<u32> {
    service["spec"]["selector"][POD_NAME_LABEL].as_str()?.rsplit_once('-')?.1.parse().ok()
}

fn finish_set(lowering: &Lowering, resource: &Object, running: &Running, set: &mut Json) {
    let written = resource.root().get("metadata").get("annotations");
    for key in ROLLOUT_SETTINGS {
        if let Some(value) = written.get(key).as_text() {
            set["metadata"]["annotations"][key] = json!(value);
        }
    }
    if let Some(mut inherited) = running.inherited.clone() {
        // One that has been closed does not come back.
        inherited.retain(|key, _| lowering.listeners.iter().any(|open| open.key == *key));
        set["metadata"]["annotations"][INHERITED_ANNOTATION] = json!(json!(inherited).to_string());
    }
    let when_scaled = if lowering.deletes_retired_claims { "Delete" } else { "Retain" };
    set["spec"]["persistentVolumeClaimRetentionPolicy"] =
        json!({"whenDeleted": "Retain", "whenScaled": when_scaled});
}

/// The field of the resource behind one of the `Workload`.
fn origin(lowering: &Lowering, field: &str) -> String {
    let mut steps = field.strip_prefix("/spec/listeners/").unwrap_or_default().split('/');
    let listener =
        steps.next().and_then(|index| lowering.listeners.get(index.parse::<usize>().ok()?));
    let path = match (listener, steps.next(), steps.nth(1)) {
        (Some(listener), Some("external"), Some(ordinal)) => {
            format!("{}.advertisedPorts.{ordinal}", listener.path)
        }
        (Some(listener), Some("external"), None) => listener.exposed_path.clone(),
        (Some(listener), ..) => format!("{}.port", listener.path),
        (None, ..) => return VALUES.to_owned(),
    };
    format!("{VALUES}/{}", path.replace(['.', '['], "/").replace(']', ""))
}

fn in_console(_: &str) -> String {
    format!("{VALUES}/console")
}

fn blame(faults: Vec<Fault>, origin: impl Fn(&str) -> String) -> Vec<Fault> {
    let restate = |fault: Fault| {
        let path = fault.field_path();
        let message = match path.strip_prefix("spec.template.") {
            Some(within) => format!("in the pod that it makes, {within}: {}", fault.message),
            None => fault.message,
        };
        let help = if fault.help.contains("kubectl explain workload") {
            "correct it".to_owned()
        } else {
            fault.help
        };
        Fault { field: origin(&fault.field), message, help, ..fault }
    };
    faults.into_iter().map(restate).collect()
}
