//! Helm charts whose values a product reads, and what it finds in a release.

use std::ops::Range;

use portwarden_manifest::Object;
use portwarden_model::{Finding, Fix, Port, Rule, Span};
use serde_json::Value;

use crate::assumptions::ChartOptions;

/// How to recognise a chart's values.
pub struct Chart {
    /// The `apiVersion` and `kind` that a values file is given, as it has none.
    pub values_type: (&'static str, &'static str),
    /// Whether an object is such a file, or a resource that embeds the values.
    pub holds_values: fn(&Object) -> bool,
    /// The stretches of that object's text that may hold a credential.
    pub secrets: fn(&Object) -> Vec<Range<usize>>,
    /// Says what is wrong with a `--chart-version`.
    pub check_version: fn(&str) -> Result<(), String>,
    /// Converts the one release among some objects. The switch keeps the listeners that only the chart asks for.
    pub import: fn(&[&Object], &ChartOptions, bool) -> Result<Import, ImportError>,
}

/// A release as a `Workload`.
#[derive(Debug)]
pub struct Import {
    /// The objects that it needs, and then the `Workload`.
    pub objects: Vec<Value>,
    /// What was left out or changed, and what must be provided.
    pub notes: Vec<String>,
}

/// Why nothing is imported.
#[derive(Debug, PartialEq)]
pub enum ImportError {
    /// The input holds this many releases, and not one.
    Releases(usize),
    /// All that cannot be carried over.
    Refused(Vec<Finding>),
}

/// Where a port is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// In each pod.
    Pod,
    /// On every node.
    NodePort,
    /// On each load balancer.
    LoadBalancer,
}

/// A port that a release opens.
#[derive(Clone, Debug)]
pub struct ChartPort {
    /// The number.
    pub port: Port,
    /// Where it is open.
    pub reach: Reach,
    /// Such as `kafka-default`.
    pub name: String,
    /// Whether the user chose the number.
    pub is_yours: bool,
    /// `yours` or `chart default`, then its place in the values.
    pub origin: Vec<String>,
    /// Where it is written, if it is.
    pub span: Option<Span>,
    /// Where a finding about it points.
    pub place: Option<Span>,
    /// What a finding about it should add.
    pub note: Option<&'static str>,
    /// What to do about a clash, if the chart chose the port.
    pub remedy: Option<(String, Option<Fix>)>,
}

/// The ports and faults of a release.
#[derive(Debug)]
pub struct Review {
    /// The resource, or the first values file.
    pub object: Object,
    /// The faults within the release.
    pub findings: Vec<Finding>,
    /// Its ports, with those that clash.
    pub ports: Vec<ChartPort>,
    /// Its NodePort Service, less the ports that are at fault already, for the rules to hold against the cluster.
    pub service: Option<Object>,
    /// Why the review may be incomplete.
    pub unchecked: Option<&'static str>,
}

impl Review {
    /// Adds what only the chart explains to a finding that a general rule made about [`Self::service`].
    pub fn explain(&self, finding: &mut Finding) {
        let Some(service) = &self.service else { return };
        let is_about = |port: &&ChartPort| {
            port.reach == Reach::NodePort && finding.ports.contains(&port.port.into())
        };
        let port = self.ports.iter().filter(is_about).min_by_key(|port| port.remedy.is_some());
        let mut remedy = None;
        for location in
            finding.locations.iter_mut().filter(|place| place.object == *service.reference())
        {
            location.object = self.object.reference().clone();
            let Some(port) = port
                .filter(|_| matches!(finding.rule, Rule::NodePortConflict | Rule::NodePortRange))
            else {
                continue;
            };
            (location.label, location.span) = (port.origin.join(": "), port.place);
            remedy.clone_from(&port.remedy);
            finding.notes.extend(port.note.map(str::to_owned));
        }
        if let Some((help, fix)) = remedy {
            finding.help = help;
            finding.set_fix(fix);
        }
    }
}
