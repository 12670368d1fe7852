//! The objects that a parent selects.

use std::collections::BTreeMap;

use portwarden_workload::{Fault, text_of};
use schemars::{JsonSchema, Schema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{
    ChildId, Kind, Outcome, Verdict,
    alertmanager::RoutingSpec,
    emit::{Variables, find_variable},
    field::Field,
    prometheus::{self, Extra},
    rule::spec::RuleSpec,
    scrape::spec::{
        NodeScrapeSpec, PodScrapeSpec, ProbeSpec, ScrapeConfigSpec, ServiceScrapeSpec,
        StaticScrapeSpec,
    },
    user::spec::UserSpec,
};
use crate::names::NODE_SELECTOR_ANNOTATION;
use crate::read::{LENIENT, STRICT};

/// A scrape, rule or user, read once for all the parents that may select it. It has no `Debug`, as it may hold a password.
pub struct Child {
    /// Its kind, namespace and name.
    pub id: ChildId,
    /// Its `metadata.generation`.
    pub generation: Option<i64>,
    pub(super) uid: Option<String>,
    /// In RFC 3339 and UTC, so that it sorts as text.
    pub(super) created: Option<String>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(super) node_selector: Option<String>,
    /// The first field that refers to an environment variable.
    pub(super) variable: Option<Field>,
    pub(super) spec: Result<Spec, Vec<Fault>>,
    /// The fields that only Prometheus has.
    pub(super) extras: Vec<Extra>,
}

pub(super) enum Spec {
    Service(Box<ServiceScrapeSpec>),
    Pod(Box<PodScrapeSpec>),
    Node(Box<NodeScrapeSpec>),
    Static(Box<StaticScrapeSpec>),
    Probe(Box<ProbeSpec>),
    Config(Box<ScrapeConfigSpec>),
    Rule(Box<RuleSpec>),
    User(Box<UserSpec>),
    Routing(Box<RoutingSpec>),
}

impl Child {
    /// Reads an object, if it is of a child kind. One without a namespace is in `default`.
    pub fn from_json(json: &Value) -> Option<Self> {
        let (group, _) = json["apiVersion"].as_str()?.split_once('/')?;
        let kind =
            text_of(&json["kind"]).parse().ok().filter(|kind: &Kind| kind.group() == group)?;
        let metadata = &json["metadata"];
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let labels = metadata["labels"].as_object().into_iter().flatten();
        let mut found = Vec::new();
        let extras = &mut found;
        Some(Self {
            id: ChildId {
                kind,
                namespace: text(&metadata["namespace"]).unwrap_or_else(|| "default".to_owned()),
                name: text(&metadata["name"]).unwrap_or_default(),
            },
            generation: metadata["generation"].as_i64(),
            uid: text(&metadata["uid"]),
            created: text(&metadata["creationTimestamp"]),
            labels: labels.filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect(),
            node_selector: text(&metadata["annotations"][NODE_SELECTOR_ANNOTATION]),
            variable: find_variable(&json["spec"]).map(|place| Field(format!("/spec{place}"))),
            spec: match kind {
                Kind::VMServiceScrape | Kind::ServiceMonitor => {
                    read(json, kind, extras).map(Spec::Service)
                }
                Kind::VMPodScrape | Kind::PodMonitor => read(json, kind, extras).map(Spec::Pod),
                Kind::VMNodeScrape => read(json, kind, extras).map(Spec::Node),
                Kind::VMStaticScrape => read(json, kind, extras).map(Spec::Static),
                Kind::VMProbe | Kind::Probe => read(json, kind, extras).map(Spec::Probe),
                Kind::VMScrapeConfig | Kind::ScrapeConfig => {
                    read(json, kind, extras).map(Spec::Config)
                }
                Kind::VMRule | Kind::PrometheusRule => read(json, kind, extras).map(Spec::Rule),
                Kind::VMUser => read(json, kind, extras).map(Spec::User),
                Kind::VMAlertmanagerConfig | Kind::AlertmanagerConfig => {
                    RoutingSpec::read(json, kind).map(Spec::Routing)
                }
            },
            extras: found,
        })
    }

    pub(crate) fn verdict(&self, outcome: Outcome) -> Verdict {
        Verdict { child: self.id.clone(), generation: self.generation, outcome }
    }

    pub(super) fn variables(&self) -> Variables {
        if self.variable.is_some() { Variables::Expanded } else { Variables::Literal }
    }
}

impl Kind {
    /// The schema of its spec, without references, if it is a kind whose CRD we provide.
    pub fn spec_schema(self) -> Option<Schema> {
        let settings =
            SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
        let generator = settings.into_generator();
        Some(match self {
            Self::VMServiceScrape => generator.into_root_schema_for::<ServiceScrapeSpec>(),
            Self::VMPodScrape => generator.into_root_schema_for::<PodScrapeSpec>(),
            Self::VMNodeScrape => generator.into_root_schema_for::<NodeScrapeSpec>(),
            Self::VMStaticScrape => generator.into_root_schema_for::<StaticScrapeSpec>(),
            Self::VMProbe => generator.into_root_schema_for::<ProbeSpec>(),
            Self::VMScrapeConfig => generator.into_root_schema_for::<ScrapeConfigSpec>(),
            Self::VMRule => generator.into_root_schema_for::<RuleSpec>(),
            Self::VMUser => generator.into_root_schema_for::<UserSpec>(),
            Self::VMAlertmanagerConfig => generator.into_root_schema_for::<RoutingSpec>(),
            _ => return None,
        })
    }
}

fn read<S>(json: &Value, kind: Kind, extras: &mut Vec<Extra>) -> Result<Box<S>, Vec<Fault>>
where
    S: DeserializeOwned + JsonSchema + 'static,
{
    if !kind.is_prometheus() {
        return STRICT.read_spec(json.get("spec")).map(Box::new);
    }
    let json = prometheus::rewritten(json, kind, extras);
    // If only the strict reading fails, each of its faults is a field that only Prometheus has.
    let spec = STRICT.read_spec(json.get("spec")).or_else(|unknown| {
        extras.extend(unknown.into_iter().map(|fault| Extra::new(fault, &json).named_for(kind)));
        LENIENT.read_spec(json.get("spec"))
    });
    spec.map(Box::new).map_err(|faults| {
        faults.into_iter().map(|fault| prometheus::as_written(kind, fault)).collect()
    })
}
