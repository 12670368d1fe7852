//! Finds the installations of the chart among some objects.

use std::ops::Range;

use portwarden_manifest::{Document, Node, Object};
use portwarden_product::ChartOptions;

use crate::{
    Version,
    values::{Value, Written},
};

/// The `apiVersion` and `kind` that the reader of a values file gives it, as it has none.
pub(crate) const VALUES_TYPE: (&str, &str) = ("redpanda.chart.portwarden.dev/v1", "Values");

pub(crate) const GROUP: &str = "cluster.redpanda.com";
pub(crate) const KIND: &str = "Redpanda";
const CHART: &str = "redpanda";
/// A key that holds one of these words may hold a credential.
const SECRET_WORDS: [&str; 5] = ["password", "secret", "license", "token", "key"];

/// One installation of the chart.
#[derive(Debug)]
pub(crate) struct Release<'a> {
    /// The resource, or the first values file.
    pub object: &'a Object,
    pub(crate) name: String,
    pub(crate) namespace: Option<String>,
    pub(crate) version: Option<Version>,
    pub(crate) disable_defaults: bool,
    /// Some of its values are kept where they cannot be read.
    pub(crate) is_partial: bool,
    /// From ConfigMaps, each with the string that holds it. The other layers override them.
    embedded: Vec<(Document, Node<'a>)>,
    layers: Vec<Node<'a>>,
}

fn values_in(object: &Object) -> Option<Node<'_>> {
    let spec = || object.root().get("spec");
    match (object.kind(), object.group()) {
        (KIND, GROUP) => Some(spec().get("clusterSpec")),
        ("HelmRelease", "helm.toolkit.fluxcd.io") if is_of_the_chart(spec()) => {
            Some(spec().get("values"))
        }
        (kind, _) => ((object.api_version(), kind) == VALUES_TYPE).then(|| object.root()),
    }
}

fn is_of_the_chart(spec: Node<'_>) -> bool {
    match spec.get("chart").get("spec").get("chart").as_str() {
        Some(chart) => chart.trim_end_matches('/').rsplit('/').next() == Some(CHART),
        // A source can have any name, so the values must look like the chart's too.
        None => {
            spec.get("chartRef").get("name").as_str().is_some_and(|name| name.contains(CHART))
                && spec.get("values").get("listeners").is_mapping()
        }
    }
}

/// Whether an object is a values file, a `Redpanda` resource, or a HelmRelease of the chart.
pub(crate) fn holds_values(object: &Object) -> bool {
    values_in(object).is_some()
}

/// The stretches of an object's text that may hold a credential among the chart's values.
pub(crate) fn secrets(object: &Object) -> Vec<Range<usize>> {
    fn visit(node: Node<'_>, is_secret: bool, found: &mut Vec<Range<usize>>) {
        found.extend(node.range().filter(|_| is_secret && node.as_text().is_some()));
        node.items().for_each(|item| visit(item, is_secret, found));
        for (key, value) in node.entries() {
            let key = key.to_ascii_lowercase();
            visit(value, is_secret || SECRET_WORDS.iter().any(|word| key.contains(word)), found);
        }
    }
    let mut found = Vec::new();
    if let Some(values) = values_in(object) {
        visit(values, false, &mut found);
    }
    found
}

impl<'a> Release<'a> {
    /// Each resource and HelmRelease is one release. All values files are one more, the later over the earlier.
    pub fn among(objects: &[&'a Object], options: &ChartOptions) -> Vec<Self> {
        let (mut releases, mut of_files) = (Vec::new(), None::<Self>);
        for &object in objects {
            let Some(values) = values_in(object) else { continue };
            let (own, spec) = (object.reference(), object.root().get("spec"));
            let mut release = Self {
                object,
                name: own.name.clone(),
                namespace: own.namespace.clone(),
                version: options.version.as_deref().and_then(|text| text.parse().ok()),
                disable_defaults: options.disable_defaults,
                is_partial: false,
                embedded: Vec::new(),
                layers: vec![values],
            };
            match (object.kind(), &mut of_files) {
                (KIND, _) => {
                    release.read_version(spec.get("chartRef").get("chartVersion"));
                    releases.push(release);
                }
                ("HelmRelease", _) if is_written_for_a_resource(object, objects) => {}
                ("HelmRelease", _) => {
                    release.read_helm_release(spec, objects);
                    releases.push(release);
                }
                (_, Some(earlier)) => earlier.layers.push(values),
                (_, None) => {
                    release.name = options.name.clone().unwrap_or_else(|| CHART.to_owned());
                    release.namespace.clone_from(&options.namespace);
                    of_files = Some(release);
                }
            }
        }
        releases.extend(of_files);
        releases
    }

    fn read_version(&mut self, version: Node<'_>) {
        self.version = version.as_text().and_then(|text| text.parse().ok()).or(self.version);
    }

    fn read_helm_release(&mut self, spec: Node<'a>, objects: &[&'a Object]) {
        self.read_version(spec.get("chart").get("spec").get("version"));
        for source in spec.get("valuesFrom").items() {
            let key = source.get("valuesKey").as_str().unwrap_or("values.yaml");
            let config_map = referent(source, "ConfigMap", self.object, objects);
            let text = config_map.map(|object| object.root().get("data").get(key));
            let read = text.and_then(|text| Some((Document::parse(text.as_str()?).ok()?, text)));
            match source.get("targetPath").as_str() {
                // One value, such as a password, that does not affect listeners.
                Some(path) => {
                    let prefixes = ["listeners", "external", "statefulset.replicas"];
                    self.is_partial |= prefixes.iter().any(|start| path.starts_with(start));
                }
                None if read.is_some() => self.embedded.extend(read),
                None => self.is_partial = true,
            }
        }
        if let Some(target) = spec.get("targetNamespace").as_str() {
            (self.name, self.namespace) =
                (format!("{target}-{}", self.name), Some(target.to_owned()));
        }
        if let Some(name) = spec.get("releaseName").as_str() {
            name.clone_into(&mut self.name);
        }
    }

    pub(crate) fn values(&self) -> Value<'_> {
        let embedded =
            self.embedded.iter().map(|(values, text)| Written::layer(values.root(), Some(*text)));
        let inline = self.layers.iter().map(|root| Written::layer(*root, None));
        Value::root(embedded.chain(inline).collect(), self.object.kind() == KIND)
    }

    /// The first layer that is neither a mapping nor empty.
    pub(crate) fn malformed_layer(&self) -> Option<Node<'a>> {
        self.layers.iter().copied().find(|root| root.exists() && !root.is_mapping())
    }
}

/// Redpanda's operator used to write a HelmRelease for each resource.
fn is_written_for_a_resource(release: &Object, objects: &[&Object]) -> bool {
    let mut owners = release.root().get("metadata").get("ownerReferences").items();
    owners.any(|owner| referent(owner, KIND, release, objects).is_some())
}

/// The object that a `kind` and `name` in `holder` stand for, if it is of this kind.
fn referent<'a>(
    named: Node,
    kind: &str,
    holder: &Object,
    all: &[&'a Object],
) -> Option<&'a Object> {
    let name = named.get("name").as_str().filter(|_| named.get("kind").as_str() == Some(kind))?;
    let wanted = holder.reference().sibling(kind, name);
    all.iter().copied().find(|object| *object.reference() == wanted)
}
