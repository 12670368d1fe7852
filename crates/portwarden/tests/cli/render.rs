//! `render`, and what `check` says about `Workload`s.

use crate::support::{Project, items};

const EXAMPLE: &str = include_str!("../../../../examples/two-agents/workloads.yaml");

#[test]
fn the_example_renders_to_objects_without_faults_or_secrets() {
    let project = Project::new(&[("agents.yaml", EXAMPLE)]);
    let rendered = project.run("render agents.yaml");
    assert_eq!(rendered.status, 0, "{}", rendered.stderr);
    assert!(!rendered.stdout.contains("scrape_configs"));
    assert!(rendered.stderr.contains("not printed"), "{}", rendered.stderr);
    let checked = project.pipe(&rendered.stdout, "check - --fail-on=warning");
    assert_eq!(checked.status, 0, "{}", checked.stdout);
}

#[test]
fn a_clash_prints_nothing_and_points_at_both_workloads() {
    let clashing = EXAMPLE.replace("127.0.0.1:8436", "127.0.0.1:8435");
    let project = Project::new(&[("agents.yaml", &clashing)]);
    let rendered = project.run("render agents.yaml");
    assert_eq!((rendered.status, rendered.stdout.as_str()), (1, ""));

    let report = project.run("check agents.yaml --format=json").json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!(finding["rule"], "host-port-conflict");
    let lines: Vec<_> = clashing.lines().collect();
    for owner in ["Workload/agent-node", "Workload/agent-control-plane"] {
        let place = items(&finding["locations"]).find(|place| place["object"] == owner).unwrap();
        let line = usize::try_from(place["line"].as_u64().unwrap()).unwrap();
        assert!(lines[line - 1].contains("reloaderAddress"), "{finding:#}");
    }
}

#[test]
fn what_cannot_be_looked_up_is_a_note() {
    let workload = "apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: web}
spec:
  listeners: [{name: http, address: ':80', addressFrom: {configMapKeyRef: {name: ports, key: http}}}]
  template: {spec: {containers: [{name: web, image: web}]}}
";
    let run = Project::new(&[]).pipe(workload, "render -");
    assert_eq!(run.objects()[0]["kind"], "Deployment");
    assert!(run.stderr.contains("ConfigMap ports could not be looked up"), "{}", run.stderr);
}

#[test]
fn the_manuals_example_renders() {
    let manual = include_str!("../../../../docs/workload.md");
    let example = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let run = Project::new(&[]).pipe(example, "render - --pod-monitors");
    let kinds: Vec<_> = run.objects().iter().map(|object| object["kind"].clone()).collect();
    assert_eq!(kinds, ["Service", "PodMonitor", "Deployment"], "{}", run.stderr);
}
