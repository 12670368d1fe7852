//! What `render` makes of the scrapes, rules and users among the documents.

use portwarden_engine::{Assumptions, expand};
use portwarden_manifest::Source;
use portwarden_model::{Severity, SourceId};

use crate::{AGENT, judge, refusals, resource};

fn rule(expression: &str) -> String {
    resource(
        "VMRule",
        &format!("groups: [{{name: g, rules: [{{record: x, expr: '{expression}'}}]}}]"),
    )
}

#[test]
fn a_query_is_a_template_only_where_a_variable_could_mend_it() {
    for (expression, is_template) in [
        (r#"label_replace(up, "a" "${1}", "b", "(.*)")"#, false),
        (r#"label_replace(up, "a" "${name}", "b", "(?P<name>.*)")"#, false),
        ("up > ${1}", false),
        ("up > ${LIMIT}", true),
        ("rate(${PREFIX}_total[5${UNIT}])", true),
        ("rate(a_${NAME}[5m])", true),
    ] {
        let expansion = judge(&rule(expression), crate::OURS, &[]).expansion;
        let verdict = (expansion.templated.len(), expansion.refusals.len());
        assert_eq!(verdict, if is_template { (1, 0) } else { (0, 1) }, "{expression}");
    }
}

#[test]
fn without_a_parent_only_what_no_release_takes_is_refused() {
    assert_eq!(refusals(&rule("ru(a, b) + fill(0) of_a_later_release(c)")), [""; 0]);
    let alert = "groups: [{name: g, rules: [{alert: A, expr: up, annotations: {a: '{{ $$labels.job }}'}}]}]";
    assert_eq!(
        refusals(&resource("VMRule", alert)),
        [
            "spec.groups[0].rules[0].annotations.a: VMRule a: is not a valid template: a `$` cannot follow `$`"
        ]
    );
    let user =
        "targetRefs: [{static: {url: 'http://a'}, headers: ['AccountID: {{.MetricsTenant}}']}]";
    assert_eq!(
        refusals(&resource("VMUser", user)),
        [
            "spec.targetRefs[0].headers[0]: VMUser a: has a `{{`, which vmauth fills in only in the requests of a user with a JWT"
        ]
    );
}

#[test]
fn a_kind_that_we_lack_is_refused_by_name_where_it_is_ours_to_run() {
    let other = |version: &str, kind: &str| {
        format!(
            "---\n{{apiVersion: {version}, kind: {kind}, metadata: {{name: b, namespace: ns}}}}\n"
        )
    };
    let anomaly = other("operator.victoriametrics.com/v1", "VMAnomaly");
    assert_eq!(refusals(&anomaly), ["kind: VMAnomaly b: Portwarden does not implement VMAnomaly"]);
    assert_eq!(judge(&anomaly, crate::UPSTREAM, &[]).findings, []);
}

const ALERT: &str =
    "selectAllByDefault: true, datasource: {url: 'http://a'}, remoteWrite: {url: 'http://a'}";

fn monitor(endpoint: &str) -> String {
    format!(
        "---\n{{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {{name: s, namespace: team}}, spec: {{selector: {{}}, endpoints: [{{{endpoint}}}]}}}}\n"
    )
}

#[test]
fn a_child_that_its_parents_refuse_gets_one_error_and_they_get_none() {
    let agent = format!("{AGENT}, selectAllByDefault: true");
    let prometheus_rule = rule("sum((")
        .replace("operator.victoriametrics.com/v1beta1", "monitoring.coreos.com/v1")
        .replace("VMRule", "PrometheusRule");
    for (kind, spec, child, blamed) in [
        ("VMAlert", ALERT, rule("rat(x[5m])"), "VMRule"),
        ("VMAlert", ALERT, rule("sum(("), "VMRule"),
        ("VMAlert", ALERT, prometheus_rule, "PrometheusRule"),
        ("VMAgent", &agent, monitor("bearerTokenFile: /token"), "ServiceMonitor"),
    ] {
        let parent = resource(kind, spec);
        let yaml = parent.replace("name: a,", "name: b,") + &parent + &child;
        let expansion = judge(&yaml, crate::OURS, &[]).expansion;
        let [refusal] = &expansion.refusals[..] else { panic!("{:#?}", expansion.refusals) };
        let places: Vec<_> = refusal.locations.iter().map(|place| &place.object.kind).collect();
        assert_eq!(places, [blamed]);
        assert_eq!(refusal.severity, Severity::Error);
        assert!(!expansion.rendered.is_empty());
    }
}

#[test]
fn a_child_whose_secret_is_not_in_the_input_is_neither_refused_nor_clean() {
    let yaml = resource("VMAgent", &format!("{AGENT}, selectAllByDefault: true"))
        + &monitor("bearerTokenSecret: {name: s, key: k}");
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: team}, stringData: {k: v}}";
    for (more, incomplete) in [("", 1), (secret, 0)] {
        let expansion = judge(&(yaml.clone() + more), crate::OURS, &[]).expansion;
        assert_eq!((expansion.refusals.len(), expansion.incomplete.len()), (0, incomplete));
    }
}

#[test]
fn what_a_parent_leaves_out_need_hold_nothing_back() {
    let yaml = resource("VMAlert", ALERT) + &rule("rat(x[5m])");
    let objects = Source::decode(SourceId(0), "input", yaml.as_bytes()).unwrap().read().objects;
    let assumptions = Assumptions {
        skips_bad_children: true,
        taken_over: ["victoriametrics"].into(),
        sidecar_image: "portwarden:1".into(),
        ..Assumptions::default()
    };
    assert_eq!(expand(&objects, &assumptions).refusals, []);
}

#[test]
fn every_way_to_give_an_agent_a_token_keeps_it_from_other_namespaces() {
    let discovery = resource("VMScrapeConfig", "nomadSDConfigs: [{server: a}]")
        .replace("namespace: ns", "namespace: team");
    for (variables, refused) in [
        ("extraEnvs: [{name: OTHER, value: a}]", 0),
        ("extraEnvs: [{name: NOMAD_TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}]", 1),
        ("extraEnvsFrom: [{secretRef: {name: s}}]", 1),
        ("containers: [{name: vmagent, env: [{name: NOMAD_TOKEN, value: a}]}]", 1),
        ("containers: [{name: vmagent, envFrom: [{secretRef: {name: s}}]}]", 1),
        ("containers: [{name: side, image: a, envFrom: [{secretRef: {name: s}}]}]", 0),
    ] {
        let agent = resource("VMAgent", &format!("{AGENT}, selectAllByDefault: true, {variables}"));
        let refusals = refusals(&(agent + &discovery));
        assert_eq!(refusals.len(), refused, "{variables}: {refusals:?}");
        assert!(refusals.iter().all(|refusal| refusal.contains("sends any NOMAD_TOKEN")));
    }
}
