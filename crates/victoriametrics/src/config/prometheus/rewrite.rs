//! Rewrites an object of Prometheus' in the words of its VictoriaMetrics equivalent.

use portwarden_workload::{Fault, text_of};
use serde_json::{Map, Value, json};

use super::Extra;
use crate::config::{Kind, field::Field};

/// Where Prometheus has a field, and where its equivalent has it. Each comes before the field that it is in.
fn moves(kind: Kind) -> &'static [(&'static str, &'static str)] {
    match kind {
        Kind::Probe => &[
            ("/spec/prober/proxyUrl", "/spec/proxyURL"),
            ("/spec/prober", "/spec/vmProberSpec"),
            ("/spec/metricRelabelings", "/spec/metricRelabelConfigs"),
            ("/spec/targets/staticConfig/static", "/spec/targets/staticConfig/targets"),
        ],
        Kind::ScrapeConfig => &[("/spec/metricsPath", "/spec/path")],
        _ => &[],
    }
}

/// The object to read. `extras` gets what is taken out of it.
pub(in crate::config) fn rewritten(json: &Value, kind: Kind, extras: &mut Vec<Extra>) -> Value {
    let mut json = json!({"spec": json.get("spec").cloned().unwrap_or_else(|| json!({}))});
    if kind != Kind::PrometheusRule {
        skip_sourceless_steps(&mut json["spec"], &Field::spec(), extras);
    }
    for (from, to) in moves(kind) {
        move_field(&mut json, from, to);
    }
    let Some(spec) = json["spec"].as_object_mut() else { return json };
    if let Some(Value::String(role)) = spec.remove("serviceDiscoveryRole")
        && !role.is_empty()
    {
        spec.insert("discoveryRole".to_owned(), json!(role.to_lowercase()));
    }
    if kind == Kind::ScrapeConfig
        && let Some(&Value::Bool(enabled)) = spec.get("enableCompression")
    {
        spec.remove("enableCompression");
        spec.insert("vm_scrape_params".to_owned(), json!({"disable_compression": !enabled}));
    }
    if kind == Kind::Probe
        && let Some(params) = spec.get_mut("params")
        && let Some(by_name) = params_by_name(params)
    {
        *params = by_name.into();
    }
    json
}

/// Names the field of a fault as the object of `kind` has it.
pub(in crate::config) fn as_written(kind: Kind, mut fault: Fault) -> Fault {
    let written = moves(kind).iter().find_map(|(from, to)| {
        let rest = fault.field.strip_prefix(to)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| format!("{from}{rest}"))
    });
    fault.field = written.unwrap_or(fault.field);
    fault
}

fn move_field(json: &mut Value, from: &str, to: &str) -> Option<()> {
    let ((old_parent, old), (new_parent, new)) = (from.rsplit_once('/')?, to.rsplit_once('/')?);
    if json.pointer(to).is_none() {
        let value = json.pointer_mut(old_parent)?.as_object_mut()?.remove(old)?;
        json.pointer_mut(new_parent)?.as_object_mut()?.insert(new.to_owned(), value);
    }
    Some(())
}

/// A Probe lists its parameters as `{name, values}`. `None` leaves anything else for the reader to refuse.
fn params_by_name(params: &Value) -> Option<Map<String, Value>> {
    let mut by_name = Map::new();
    for param in params.as_array()? {
        let is_known = param.as_object()?.keys().all(|key| key == "name" || key == "values");
        let name = param["name"].as_str().filter(|_| is_known)?;
        by_name.insert(name.to_owned(), param["values"].clone());
    }
    Some(by_name)
}

/// Prometheus takes `keep`, `drop` and `hashmod` without `sourceLabels`, and vmagent does not. Upstream's operator
/// runs the object without such a step. An empty step takes its place, so that the others keep their index.
fn skip_sourceless_steps(value: &mut Value, field: &Field, extras: &mut Vec<Extra>) {
    for (key, inner) in value.as_object_mut().into_iter().flatten() {
        match (key.as_str(), inner) {
            ("relabelings" | "metricRelabelings" | "relabelingConfigs", Value::Array(steps)) => {
                let steps = steps.iter_mut().enumerate();
                for (index, step) in steps.filter(|(_, step)| lacks_source(step)) {
                    *step = json!({});
                    let unknown =
                        field.at(key).at(index).fault("has no `sourceLabels`", "add them");
                    extras.push(Extra { unknown, value: Value::Null });
                }
            }
            ("endpoints" | "podMetricsEndpoints", Value::Array(endpoints)) => {
                for (index, endpoint) in endpoints.iter_mut().enumerate() {
                    skip_sourceless_steps(endpoint, &field.at(key).at(index), extras);
                }
            }
            ("targets" | "staticConfig" | "ingress", inner) => {
                skip_sourceless_steps(inner, &field.at(key), extras);
            }
            _ => {}
        }
    }
}

/// A step with a key that Prometheus lacks, such as `if` or `source_labels`, is left to the reader.
fn lacks_source(step: &Value) -> bool {
    const KEYS: [&str; 6] =
        ["action", "modulus", "regex", "replacement", "separator", "targetLabel"];
    let mut entries = step.as_object().into_iter().flatten();
    ["keep", "drop", "hashmod"].contains(&text_of(&step["action"]).to_lowercase().as_str())
        && entries.all(|(key, value)| match key.as_str() {
            "sourceLabels" => value.is_null() || value.as_array().is_some_and(Vec::is_empty),
            key => KEYS.contains(&key),
        })
}
