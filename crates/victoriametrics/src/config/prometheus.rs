//! The fields that only Prometheus' kinds have.
//!
//! A chart writes its monitor for Prometheus, so such a field does not refuse the object. One with an equivalent is
//! translated, and the others are named in a note.

mod harmless;
mod rewrite;

use portwarden_workload::Fault;
use serde_json::{Value, json};

use self::harmless::is_harmless;
pub(super) use self::rewrite::{as_written, rewritten};
use super::{
    ChildId, Kind, Text,
    field::{Field, Result, bail},
    scrape::source_key,
    syntax,
};
use crate::version::{Feature, Version};

const CREDENTIALS: [&str; 7] = [
    "bearer_token_file",
    "basic_auth",
    "authorization",
    "oauth2",
    "token",
    "client_secret",
    "consumer_key",
];

/// A field that the equivalent VictoriaMetrics kind does not have.
pub(super) struct Extra {
    /// The fault that the VictoriaMetrics kind would have for it.
    unknown: Fault,
    value: Value,
}

/// What an [`Extra`] becomes in the config.
enum Mapping {
    /// Sets this key of its jobs or its group, in the releases that have it.
    Set(&'static [&'static str], Option<Feature>),
    /// Exempts some hosts from the proxy, which vmagent cannot do.
    BypassesProxy {
        in_oauth2: bool,
    },
    /// Chooses the targets, so the job would have other ones without it.
    Selects,
    /// Asks for what the program does anyway.
    Harmless,
    Ignored,
}

/// The part of a config that an [`Extra`] is about.
#[derive(Clone, Copy)]
enum Place {
    All,
    /// The job or group of this index.
    Entry(usize),
    /// This entry of a job's service discovery.
    Source(&'static str, usize),
}

impl Place {
    fn select(self, entries: &mut [Value]) -> Vec<&mut Value> {
        match self {
            Self::All => entries.iter_mut().collect(),
            Self::Entry(index) => entries.get_mut(index).into_iter().collect(),
            Self::Source(key, index) => {
                entries.iter_mut().filter_map(|job| job.get_mut(key)?.get_mut(index)).collect()
            }
        }
    }
}

impl Extra {
    pub fn new(unknown: Fault, object: &Value) -> Self {
        Self { value: object.pointer(&unknown.field).cloned().unwrap_or_default(), unknown }
    }

    /// Names it as an object of `kind` does.
    pub fn named_for(self, kind: Kind) -> Self {
        Self { unknown: as_written(kind, self.unknown), ..self }
    }

    fn mapping(&self) -> (Place, Mapping) {
        let steps: Vec<_> = self.unknown.field.split('/').skip(2).collect();
        let within = |list, index: &str| match (list, index.parse().ok()?) {
            ("endpoints" | "podMetricsEndpoints" | "groups", index) => Some(Place::Entry(index)),
            (list, index) => Some(Place::Source(source_key(list)?, index)),
        };
        let (place, steps) = match steps.as_slice() {
            all @ [list, index, rest @ ..] => {
                within(*list, index).map_or((Place::All, all), |place| (place, rest))
            }
            all => (Place::All, all),
        };
        let mapping = match (place, steps) {
            (_, [name]) if is_harmless(name, &self.value) => Mapping::Harmless,
            (Place::All, ["labelLimit"]) => {
                Mapping::Set(&["label_limit"], Some(Feature::LabelLimit))
            }
            (Place::All, ["bodySizeLimit"]) => {
                Mapping::Set(&["max_scrape_size"], Some(Feature::MaxScrapeSize))
            }
            (Place::Entry(_), ["query_offset"]) => {
                Mapping::Set(&["eval_delay"], Some(Feature::EvalDelay))
            }
            (_, ["tlsConfig", "minVersion"]) => Mapping::Set(&["tls_config", "min_version"], None),
            (_, ["oauth2", "tlsConfig", "minVersion"]) => {
                Mapping::Set(&["oauth2", "tls_config", "min_version"], None)
            }
            (_, ["noProxy"] | ["prober", "noProxy"]) => Mapping::BypassesProxy { in_oauth2: false },
            (_, ["oauth2", "noProxy"]) => Mapping::BypassesProxy { in_oauth2: true },
            (Place::All, ["selector", ..] | ["targets", "ingress", "selector", ..])
            | (Place::Source(..), ["namespaces" | "selectors" | "filters", ..]) => Mapping::Selects,
            (Place::All, [list]) if list.ends_with("SDConfigs") => Mapping::Selects,
            _ => Mapping::Ignored,
        };
        (place, mapping)
    }

    fn is_mapped(&self, version: Version) -> bool {
        match self.mapping().1 {
            Mapping::Set(_, feature) => feature.is_none_or(|feature| version.may_have(feature)),
            mapping => matches!(mapping, Mapping::Harmless),
        }
    }

    /// Its value as the program writes `key`. `None` for one that sets no limit.
    fn converted(&self, key: &[&str]) -> Result<Option<Value>> {
        let field = Field(self.unknown.field.clone());
        let text: Text = serde_json::from_value(self.value.clone())
            .map_err(|_| field.fault("must be a string or a number", "write one"))?;
        Ok(match key {
            ["label_limit"] => match text.0.parse::<u32>() {
                Ok(limit) => (limit > 0).then_some(json!(limit)),
                Err(_) => bail!(field, "must be a whole number, 0 or more", "write one"),
            },
            ["max_scrape_size"] => {
                let bytes = bytes(&text.0)
                    .ok_or_else(|| field.fault("is not a size", "write one such as 16MiB"))?;
                (bytes >= 1.0).then(|| json!(format!("{bytes:.0}")))
            }
            ["eval_delay"] => syntax::duration(Some(&text), &field)?.map(Value::from),
            _ if ["TLS10", "TLS11", "TLS12", "TLS13"].contains(&text.0.as_str()) => {
                Some(json!(text))
            }
            _ => bail!(field, "is not a version of TLS", "write TLS12 or TLS13"),
        })
    }
}

/// Prometheus counts in powers of 1024, with an `i` or without.
fn bytes(size: &str) -> Option<f64> {
    let scaled = size.trim_end_matches('B').trim_end_matches('i');
    let (number, power) = ['K', 'M', 'G', 'T', 'P', 'E']
        .into_iter()
        .zip(1..)
        .find_map(|(prefix, power)| Some((scaled.strip_suffix(prefix)?, power)))
        .unwrap_or((scaled, 0));
    Some(number.parse::<f64>().ok().filter(|number| number.is_finite())? * 1024_f64.powi(power))
}

/// Adds the equivalents of `extras` to an object's jobs or groups.
pub(super) fn apply(
    extras: &[Extra],
    mut entries: Vec<Value>,
    version: Version,
) -> Result<Vec<Value>> {
    for extra in extras {
        let (place, mapping) = extra.mapping();
        for entry in place.select(&mut entries) {
            match mapping {
                Mapping::Set(key, _) if extra.is_mapped(version) => {
                    if let Some(value) = extra.converted(key)? {
                        *key.iter().fold(entry, |entry, step| &mut entry[*step]) = value;
                    }
                }
                Mapping::BypassesProxy { in_oauth2 }
                    if shows_proxy_credentials(entry, in_oauth2) =>
                {
                    bail!(
                        Field(extra.unknown.field.clone()),
                        "has no equivalent, so credentials for these hosts would go through the proxy",
                        "scrape these hosts from an endpoint without `proxyUrl`"
                    );
                }
                Mapping::Selects => return Err(extra.unknown.clone()),
                _ => {}
            }
        }
    }
    Ok(entries)
}

fn shows_proxy_credentials(job: &Value, in_oauth2: bool) -> bool {
    if in_oauth2 {
        return job["oauth2"].get("proxy_url").is_some();
    }
    job.get("proxy_url").is_some() && CREDENTIALS.iter().any(|key| job.get(key).is_some())
}

/// Names the fields that this release has no equivalent for, if any.
pub(super) fn note(child: &ChildId, extras: &[Extra], version: Version) -> Option<String> {
    let unused = extras.iter().filter(|extra| !extra.is_mapped(version));
    let fields = unused.map(|extra| extra.unknown.field_path()).collect::<Vec<_>>().join(", ");
    (!fields.is_empty())
        .then(|| format!("{child} runs without these Prometheus-only fields: {fields}"))
}
