//! What `render` makes of the scrapes, rules and users among the documents.

use portwarden_engine::VmOperator;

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
        let expansion = judge(&rule(expression), VmOperator::Portwarden, &[]).expansion;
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
            "spec.targetRefs[0].headers[0]: VMUser a: has a `{{`, which vmauth fills in only for a user with a JWT"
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
    let logs = other("operator.victoriametrics.com/v1", "VLSingle");
    assert_eq!(refusals(&logs), ["kind: VLSingle b: Portwarden does not implement VLSingle"]);
    assert_eq!(judge(&logs, VmOperator::Upstream, &[]).findings, []);

    for (parent, spec, version, kind) in [
        ("VMAgent", AGENT, "monitoring.coreos.com/v1", "Probe"),
        ("VMAgent", AGENT, "monitoring.coreos.com/v1alpha1", "ScrapeConfig"),
        ("VMAgent", AGENT, "operator.victoriametrics.com/v1beta1", "VMScrapeConfig"),
        (
            "VMAlertmanager",
            "replicaCount: 1",
            "monitoring.coreos.com/v1alpha1",
            "AlertmanagerConfig",
        ),
        (
            "VMAlertmanager",
            "replicaCount: 1",
            "operator.victoriametrics.com/v1beta1",
            "VMAlertmanagerConfig",
        ),
    ] {
        let with = |all: bool| {
            resource(parent, &format!("{spec}, selectAllByDefault: {all}")) + &other(version, kind)
        };
        let expansion = judge(&with(true), VmOperator::Portwarden, &[]).expansion;
        assert!(expansion.omissions[0].message.ends_with(&format!(": {kind} ns/b")), "{kind}");
        assert!(
            expansion.refusals.contains(&expansion.omissions[0]) && !expansion.rendered.is_empty()
        );
        // One of Prometheus' that nobody selects may be meant for a Prometheus.
        assert_eq!(refusals(&with(false)).len(), usize::from(kind.starts_with("VM")), "{kind}");
    }
}
