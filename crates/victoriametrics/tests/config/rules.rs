//! vmalert's rule files.

use portwarden_victoriametrics::config::Sinks;

use crate::{
    ALL, Cluster, OLD, assert_verdicts, object, parse,
    programs::{dry_run, releases},
    text, verdicts,
};

pub const DOWN: &str = "groups: [{name: general, rules: [{alert: Down, expr: up == 0}]}]";

#[test]
fn groups_of_one_name_keep_it_in_separate_files() {
    let generated =
        Cluster::with(&[object("VMRule", "a/x", DOWN), object("PrometheusRule", "b/x", DOWN)])
            .rules(ALL);
    assert_eq!(verdicts(&generated), ["x: applied", "x: applied"]);
    for file in ["rules.yaml", "rules-1.yaml"] {
        assert_eq!(parse(text(&generated, file)), parse(DOWN));
    }
}

#[test]
fn a_group_can_log_all_rules_but_one_where_the_release_has_that() {
    let spec = "groups: [{name: a, debug: true, rules: [{alert: A, expr: up, debug: false}]}]";
    let with_tag = |tag| Cluster::with(&[object("VMRule", "a/x", spec)]).tag(tag).rules(ALL);
    assert_eq!(parse(text(&with_tag("v1.117.0"), "rules.yaml")), parse(spec));
    assert!(verdicts(&with_tag("v1.116.0"))[0].starts_with("x: spec.groups[0].debug: v1.116"));
}

#[test]
fn a_converted_copy_does_not_fire_twice() {
    let generated =
        Cluster::with(&[object("VMRule", "a/x", DOWN), object("PrometheusRule", "a/x", DOWN)])
            .rules(ALL);
    assert_eq!(
        verdicts(&generated),
        ["x: applied", "x: metadata.name: is also the name of PrometheusRule a/x"]
    );
}

#[test]
fn the_selectors_choose_the_rules() {
    let cluster =
        Cluster::with(&[object("VMRule", "monitoring/a", DOWN), object("VMRule", "shop/b", DOWN)]);
    let counts = ["{}", "ruleSelector: {}", "ruleNamespaceSelector: {}"]
        .map(|settings| cluster.rules(settings).verdicts.len());
    assert_eq!(counts, [0, 1, 2]);
}

#[test]
fn a_bad_rule_is_skipped_and_the_rest_apply() {
    let cluster =
        Cluster { sinks: Sinks { alerts: true, recordings: false }, ..Cluster::with(&[]).tag(OLD) };
    assert_verdicts(&cluster, &object("VMRule", "shop/good", DOWN), "shop", "
        groups: [{name: a, rules: [{alert: A, expr: 1, labels: {level: 2}}]}] => applied
        groups: [{name: a, type: graphite, rules: [{alert: A, expr: 'sumSeries(a.*)'}]}] => applied
        groups: [{name: a}, {name: a}] => spec.groups[1].name: is missing, or that of an earlier group
        groups: [{name: a, tenant: '1:a'}] => spec.groups[0].tenant: is not a tenant
        groups: [{name: a, interval: 1m, eval_offset: 1m}] => spec.groups[0].eval_offset: v1.79
        groups: [{name: a, interval: -1m}] => spec.groups[0].interval: is negative
        groups: [{name: a, rules: [{expr: up}]}] => spec.groups[0].rules[0]: must have exactly one of
        groups: [{name: a, rules: [{record: a, expr: up}]}] => spec.groups[0].rules[0].record: needs remote storage
        groups: [{name: a, rules: [{alert: A}]}] => spec.groups[0].rules[0].expr: is missing
        groups: [{name: a, rules: [{alert: A, expr: up, for: 1min}]}] => spec.groups[0].rules[0].for: \"1min\" is not a duration
        groups: [{name: a, rules: [{alert: A, expr: up, keep_firing_for: 1m}]}] => spec.groups[0].rules[0].keep_firing_for: v1.79
        groups: [{name: a, rules: [{alert: A, expr: up, labels: {a: '{{ $b }}'}}]}] => spec.groups[0].rules[0].labels.a: is not a valid template: $b is not defined
        groups: [{name: a, rules: [{alert: A, expr: up, annotations: {a: '%{TOKEN}'}}]}] => spec.groups[0].rules[0].annotations.a: has a `%{NAME}`
    ");
}

#[test]
fn a_rule_is_held_only_to_the_restrictions_of_its_release() {
    let good = object("VMRule", "shop/good", DOWN);
    assert_verdicts(&Cluster::with(&[]).tag("v1.112.0"), &good, "monitoring", "
        groups: [{name: a, interval: 1m, eval_offset: 1m, eval_delay: 1s}] => applied
        groups: [{name: a, interval: 1m, eval_offset: 61s}] => spec.groups[0].eval_offset: must not exceed
        groups: [{name: a, interval: 1m, eval_offset: -5s}] => spec.groups[0].eval_offset: v1.112
        groups: [{name: a, rules: [{alert: A, expr: up, labels: {__name__: a}}]}] => applied
        groups: [{name: a, rules: [{alert: A, expr: 'up > %{LIMIT}'}]}] => applied
        groups: [{name: a, rules: [{alert: A, expr: 'error | stats count()'}]}] => applied
        groups: [{name: a, type: prometheus, rules: [{alert: A, expr: 'a | b'}]}] => spec.groups[0].rules[0].expr: is not valid
        groups: [{name: a, rules: [{alert: A, expr: 'rat(a{b=~\"c|d\"})'}]}] => spec.groups[0].rules[0].expr: is not valid MetricsQL: there is no function \"rat\"
    ");
    assert_verdicts(&Cluster::with(&[]).tag("v1.150.0"), &good, "shop", "
        groups: [{name: a, interval: 1m, eval_offset: -5s}] => applied
        groups: [{name: a, interval: 1m, eval_offset: 1m, eval_delay: 1s}] => spec.groups[0].eval_offset: cannot be used
        groups: [{name: a, rules: [{alert: A, expr: up, labels: {__name__: a}}]}] => spec.groups[0].rules[0].labels.__name__: cannot
    ");
}

const ENFORCED: &str = "{selectAllByDefault: true, enforcedNamespaceLabel: origin}";

/// Its alerts differ only in the label that is enforced.
const MIXED: &str = "groups:
- {name: a, rules: [{alert: A, expr: up, labels: {origin: x}}, {alert: A, expr: up}]}
- {name: b, params: {extra_label: a=b}, extra_filter_labels: {c: d}, rules: [{record: b, expr: up}, {alert: B, expr: up}]}";

#[test]
fn every_rule_gets_its_namespace_and_a_repeated_one_runs_once() {
    let generated = Cluster::with(&[object("VMRule", "shop/x", MIXED)]).rules(ENFORCED);
    let expected = "groups:
- {name: a, rules: [{alert: A, expr: up, labels: &own {origin: shop}}]}
- {name: b, params: {extra_label: [a=b, c=d]}, rules: [{record: b, expr: up, labels: *own}, {alert: B, expr: up, labels: *own}]}";
    assert_eq!(parse(text(&generated, "rules.yaml")), parse(expected));
    let [note] = generated.notes.try_into().unwrap();
    assert!(note.starts_with("warning: VMRule shop/x runs without spec.groups[0].rules[1]: "));
}

#[test]
fn without_a_notifier_only_the_recording_rules_run() {
    let cluster = Cluster {
        sinks: Sinks { alerts: false, recordings: true },
        ..Cluster::with(&[object("VMRule", "a/alerts", DOWN), object("VMRule", "a/mixed", MIXED)])
    };
    let generated = cluster.rules(ALL);
    assert_eq!(
        verdicts(&generated),
        ["alerts: it has only alerts, and the VMAlert has no notifier", "mixed: applied"]
    );
    let expected =
        "groups: [{name: b, params: {extra_label: [a=b, c=d]}, rules: [{record: b, expr: up}]}]";
    assert_eq!(parse(text(&generated, "rules.yaml")), parse(expected));
    assert_eq!(
        generated.notes,
        ["warning: VMRule a/mixed runs without its alerts, as there is no notifier"]
    );
}

#[test]
fn a_tenant_passes_through_with_a_warning_for_the_open_source_build() {
    let spec = "groups: [{name: a, tenant: '1:2', rules: [{alert: A, expr: up}]}]";
    for (tag, warnings) in [("v1.150.0", 1), ("v1.150.0-enterprise", 0), ("latest", 0)] {
        let generated = Cluster::with(&[object("VMRule", "a/x", spec)]).tag(tag).rules(ALL);
        assert_eq!(parse(text(&generated, "rules.yaml")), parse(spec));
        assert_eq!(generated.notes.len(), warnings, "{tag}");
    }
}

#[test]
#[ignore = "needs vmalert: cargo xtask test"]
fn vmalert_accepts_enforced_labels_and_filters() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("rules.yaml");
    for (tag, programs) in releases() {
        let generated =
            Cluster::with(&[object("VMRule", "shop/x", MIXED)]).tag(tag).rules(ENFORCED);
        assert_eq!(verdicts(&generated), ["x: applied"]);
        std::fs::write(&file, text(&generated, "rules.yaml")).unwrap();
        dry_run(&format!("{programs}/vmalert"), &file).unwrap();
    }
}
