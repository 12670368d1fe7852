//! The broker's share of its node. Without flags it would take every core, and nearly all memory.

use std::collections::BTreeMap;

use portwarden_model::quantity_value;
use serde_json::{Value as Json, json};

use super::context::Context;
use crate::values::Value;

const LOG_LEVELS: [&str; 5] = ["error", "warn", "info", "debug", "trace"];
const MIB: u64 = 1 << 20;
const LEAST_MEMORY_MIB: u64 = 256;

/// What `requests` or else `limits` says of a resource.
fn stated<'a>(resources: &Value<'a>, name: &str) -> Option<Value<'a>> {
    ["requests", "limits"]
        .map(|bound| resources.get(bound).get(name))
        .into_iter()
        .find(Value::exists)
}

/// With both, they are all that there is. Otherwise `cpu` and `memory` fill in what they leave out.
fn is_explicit(resources: &Value) -> bool {
    resources.get("requests").exists() && resources.get("limits").exists()
}

/// Those of the container.
pub(super) fn requirements(context: &Context) -> Json {
    let resources = context.values.get("resources");
    let mut json = json!({});
    for bound in ["requests", "limits"] {
        for (name, amount) in resources.get(bound).labels() {
            json[bound][name] = json!(amount);
        }
    }
    let falls_back = |name| !is_explicit(&resources) && stated(&resources, name).is_none();
    if falls_back("cpu") {
        json["limits"]["cpu"] = json!(resources.at("cpu.cores").as_text());
    }
    if falls_back("memory") {
        json["limits"]["memory"] = json!(resources.at("memory.container.max").as_text());
        if let Some(least) = resources.at("memory.container.min").as_text() {
            json["requests"]["memory"] = json!(least);
        }
    }
    json
}

/// The settings under `rpk` from which it makes the broker's command line.
pub(super) fn start_settings(context: &mut Context) -> Json {
    let (values, resources) = (context.values, context.values.get("resources"));
    let level = values.at("logging.logLevel").as_text().unwrap_or_default();
    if !LOG_LEVELS.contains(&level.as_str()) {
        let help = format!("use one of {}", LOG_LEVELS.join(", "));
        context.refuse(&values.at("logging.logLevel"), "the broker has no such level", &help);
    }
    let mut flags = BTreeMap::from([("--default-log-level".to_owned(), level)]);
    let fallback = Some(resources.at("cpu.cores")).filter(|_| !is_explicit(&resources));
    let cpu = stated(&resources, "cpu");
    // As in the chart, since a broker's number of cores should not change with its operator.
    let round = if cpu.is_some() { f64::floor } else { f64::ceil };
    let cores = cpu.or(fallback).and_then(|cpu| cores(&cpu.as_text()?));
    flags.extend(cores.map(|cores| ("--smp".to_owned(), round(cores).max(1.0).to_string())));
    for (flag, mib) in ["--memory", "--reserve-memory"].into_iter().zip(memory(context)) {
        flags.extend(mib.map(|mib| (flag.to_owned(), format!("{mib}M"))));
    }
    if values.at("config.node.developer_mode").is_true() {
        flags.remove("--reserve-memory");
    }
    flags.extend(written_flags(context));

    // rpk sets these two itself, and refuses them among the further flags.
    let mut switch = |flag, otherwise| {
        flags.remove(flag).map_or(otherwise, |value| ["", "true", "1"].contains(&value.as_str()))
    };
    let shares_cores =
        cores.is_some_and(|cores| cores < 1.0) || resources.at("cpu.overprovisioned").is_true();
    let overprovisioned = switch("--overprovisioned", shares_cores);
    let locks = switch("--lock-memory", resources.at("memory.enable_memory_locking").is_true());
    let flag = |(name, value): (String, String)| {
        if value.is_empty() { name } else { format!("{name}={value}") }
    };
    let flags: Json = flags.into_iter().map(flag).collect();
    json!({"additional_start_flags": flags, "overprovisioned": overprovisioned, "enable_memory_locking": locks})
}

/// With its fraction, which the value of a quantity lacks.
fn cores(quantity: &str) -> Option<f64> {
    let (number, per_core) =
        quantity.strip_suffix('m').map_or((quantity, 1.0), |number| (number, 1000.0));
    number.parse::<f64>().ok().map(|number| number / per_core).or(quantity_value(quantity))
}

/// The MiB for the broker's allocator, and those that it must leave.
fn memory(context: &mut Context) -> [Option<u64>; 2] {
    let resources = context.values.get("resources");
    let mib = |value: &Value| value.bytes().map(|bytes| bytes / MIB);
    let stated = stated(&resources, "memory");
    if stated.is_some() || is_explicit(&resources) {
        let memory = stated.as_ref().and_then(Value::bytes).map(|bytes| bytes / 10 * 9 / MIB);
        if let Some(stated) = stated.filter(|_| memory == Some(0)) {
            context.refuse(&stated, "the broker would get no memory", "add a unit, as in 2Gi");
        }
        return [memory, Some(0)];
    }
    let (container, own) = (resources.at("memory.container"), resources.at("memory.redpanda"));
    let whole = mib(&container.get("min")).or(mib(&container.get("max"))).unwrap_or(0);
    let memory = mib(&own.get("memory")).unwrap_or(whole * 8 / 10);
    let reserve = mib(&own.get("reserveMemory")).unwrap_or(whole / 500 + 200);
    if memory < LEAST_MEMORY_MIB || memory + reserve > whole {
        let why = format!(
            "the broker gets {memory} MiB and reserves {reserve} MiB of the container's {whole} MiB"
        );
        let help = "the broker needs 256 MiB, and both must fit; raise container.max";
        context.refuse(&resources.get("memory"), &why, help);
    }
    [Some(memory), Some(reserve)]
}

/// `--name=value`, `--name value` in one item or in two, and `--name`.
fn written_flags(context: &Context) -> Vec<(String, String)> {
    let mut flags = Vec::<(String, String)>::new();
    let items = context.values.at("statefulset.additionalRedpandaCmdFlags").items();
    for item in items.iter().filter_map(Value::as_text) {
        let (name, value) = item.split_once(['=', ' ']).unwrap_or((&item, ""));
        match flags.last_mut() {
            Some((_, open)) if open.is_empty() && !item.starts_with('-') => *open = item,
            _ => flags.push((name.to_owned(), value.trim().to_owned())),
        }
    }
    flags
}
