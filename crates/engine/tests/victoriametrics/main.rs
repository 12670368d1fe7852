//! Expands the VictoriaMetrics kinds, and runs the rules on what comes of them.

#![cfg(test)]

mod addresses;
mod agent;
mod children;
mod cluster;
mod credentials;
mod logs;
mod pods;

use portwarden_check::{Facts, Settings};
use portwarden_engine::{Assumptions, Expansion, expand};
use portwarden_manifest::Source;
use portwarden_model::{Finding, SourceId};
use serde_json::Value;

const AGENT: &str = "remoteWrite: [{url: 'http://store'}]";

struct Outcome {
    expansion: Expansion,
    findings: Vec<Finding>,
}

/// A resource called `a`, from the entries of its spec in flow style.
fn resource(kind: &str, spec: &str) -> String {
    let version = if kind.starts_with("VM") { "v1beta1" } else { "v1" };
    format!(
        "---\napiVersion: operator.victoriametrics.com/{version}\nkind: {kind}\nmetadata: {{name: a, namespace: ns}}\nspec: {{{spec}}}\n"
    )
}

const OURS: &[&str] = &["victoriametrics"];
const UPSTREAM: &[&str] = &[];

fn judge(yaml: &str, taken_over: &[&'static str], variables: &[(&str, &str)]) -> Outcome {
    let objects = Source::decode(SourceId(0), "input", yaml.as_bytes()).unwrap().read().objects;
    let assumptions = Assumptions {
        taken_over: taken_over.iter().copied().collect(),
        environment: variables.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        sidecar_image: "portwarden:1".into(),
        ..Assumptions::default()
    };
    let (expansion, settings) = (expand(&objects, &assumptions), Settings::default());
    let findings =
        expansion.attribute(Facts::gather(&expansion.objects, &settings).findings(&settings));
    Outcome { expansion, findings }
}

/// Our rendering, in which the rules must find nothing.
#[track_caller]
fn rendered(yaml: &str) -> Outcome {
    let outcome = judge(yaml, OURS, &[]);
    assert_eq!(outcome.findings, []);
    outcome
}

/// Each refusal as `FIELD: MESSAGE`.
fn refusals(yaml: &str) -> Vec<String> {
    let refusals = judge(yaml, OURS, &[]).expansion.refusals;
    refusals
        .iter()
        .map(|finding| format!("{}: {}", finding.locations[0].label, finding.message))
        .collect()
}

impl Outcome {
    /// Null if there is none.
    fn object(&self, kind: &str, name: &str) -> Value {
        let mut objects = self.expansion.objects.iter();
        let object =
            objects.find(|object| object.kind() == kind && object.reference().name == name);
        object.map(|object| object.root().to_json()).unwrap_or_default()
    }

    fn container(&self, kind: &str, name: &str, index: usize) -> Value {
        self.object(kind, name)["spec"]["template"]["spec"]["containers"][index].clone()
    }

    #[track_caller]
    fn assert_note(&self, part: &str) {
        let notes = &self.expansion.notes;
        assert!(notes.iter().any(|(_, note)| note.contains(part)), "{part:?} is not in {notes:#?}");
    }
}

#[track_caller]
fn assert_args(container: &Value, wanted: &[&str]) {
    for arg in wanted {
        assert!(
            container["args"].as_array().unwrap().iter().any(|given| given == arg),
            "{arg} is not in {:#}",
            container["args"]
        );
    }
}

#[test]
fn what_we_lack_is_refused_by_its_path_but_only_in_our_own_rendering() {
    let yaml = resource("VMCluster", "flux: {enabled: true}, vmstorage: {hpa: {maxReplicas: 3}}");
    let expected = ["spec.flux", "spec.vmstorage.hpa"]
        .map(|field| format!("{field}: VMCluster a: Portwarden does not implement this field"));
    assert_eq!(refusals(&yaml), expected);
    let upstream = judge(&yaml, UPSTREAM, &[]);
    assert_eq!(upstream.findings, []);
    assert!(upstream.object("StatefulSet", "vmstorage-a").is_object());
}

#[test]
fn a_patch_that_could_move_a_listener_is_refused() {
    for (patch, field) in [
        ("{name: vmagent, args: [-httpListenAddr=:1]}", "args"),
        ("{name: config-reloader, ports: [{containerPort: 1}]}", "ports"),
    ] {
        let refusals = refusals(&resource("VMAgent", &format!("{AGENT}, containers: [{patch}]")));
        assert!(
            matches!(&refusals[..], [only] if only.starts_with(&format!("spec.containers[0].{field}:"))),
            "{refusals:?}"
        );
    }
}

#[test]
fn a_field_that_has_no_use_where_it_stands_gets_a_note() {
    for (kind, spec, note) in [
        ("VMAgent", "statefulMode: true, updateStrategy: Recreate", "updateStrategy"),
        (
            "VMAgent",
            "statefulRollingUpdateStrategy: RollingUpdate",
            "statefulRollingUpdateStrategy",
        ),
        (
            "VMAgent",
            "daemonSetRollingUpdateStrategyBehavior: {maxSurge: 1}",
            "daemonSetUpdateStrategy",
        ),
        ("VMAgent", "readinessProbe: {httpGet: {path: /a, scheme: HTTPS}}", "host and scheme"),
        ("VMAgent", "containers: [{name: other}]", "\"other\" of vmagent-a cannot run"),
        ("VMAgent", "initContainers: [{name: config-init, image: a}]", "config-init is not used"),
        ("VLSingle", "configReloaderExtraArgs: {enableTCP6: true}", "has no config to reload"),
        ("VMSingle", "configReloaderResources: {limits: {cpu: '1'}}", "configReloaderResources"),
    ] {
        let spec = if kind == "VMAgent" { format!("{AGENT}, {spec}") } else { spec.to_owned() };
        rendered(&resource(kind, &spec)).assert_note(note);
    }
}

#[test]
fn an_empty_storage_makes_no_claim() {
    let objects = rendered(&resource("VMSingle", "storage: {}")).expansion.rendered;
    assert!(objects.iter().all(|object| object["kind"] != "PersistentVolumeClaim"));
}

#[test]
fn an_optional_relabel_config_may_be_missing() {
    let with = |optional| {
        let spec = format!("{AGENT}, relabelConfig: {{name: rules, key: a, optional: {optional}}}");
        refusals(
            &(resource("VMAgent", &spec)
                + "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: rules, namespace: ns}\n"),
        )
    };
    assert_eq!((with(true).len(), with(false).len()), (0, 1));
}

#[test]
fn a_fault_under_a_key_with_a_slash_points_at_its_value() {
    let rule = "groups: [{name: a, rules: [{alert: a, expr: up, labels: {a.io/b: '{{ end }}'}}]}]";
    for (yaml, label, text) in [
        (resource("VMSingle", "nodeSelector: {a.io/b: 7}"), "spec.nodeSelector.a.io/b", "7"),
        (resource("VMRule", rule), "spec.groups[0].rules[0].labels.a.io/b", "{{ end }}"),
    ] {
        let findings = judge(&yaml, OURS, &[]).findings;
        let location = &findings[0].locations[0];
        let marked = yaml.get(location.span.unwrap().range()).unwrap().trim_matches('\'');
        assert_eq!((location.label.as_str(), marked), (label, text));
    }
}
