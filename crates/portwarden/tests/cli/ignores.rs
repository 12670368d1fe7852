//! Ignoring by annotation, configuration and baseline.

use crate::support::{NONE, Project, service};

#[test]
fn by_annotation() {
    let findings = |annotation: &str, node_port| {
        let annotated = service(
            &format!("web, annotations: {{ignore.portwarden.dev/{annotation}}}"),
            node_port,
        );
        Project::new(&[("a.yaml", &annotated)]).findings("check")
    };
    assert_eq!(findings("node-port-range: our range is wider", 80), NONE);
    assert_eq!(findings("node-port-range: our range is wider", 30080), ["unused-ignore a.yaml:3"]);
    for ineffective in ["node-port-range: ''", "node-port-rage: a typo"] {
        assert_eq!(
            findings(ineffective, 80),
            ["unused-ignore a.yaml:3", "node-port-range a.yaml:6"]
        );
    }
}

#[test]
fn by_configuration() {
    let config = "exclude = ['old']\n\
                  [[ignore]]\npath = 'vendor'\nreason = 'not ours'\n\
                  [[ignore]]\nobject = 'Service/gone'\nreason = 'stale'\n";
    let project = Project::new(&[
        ("portwarden.toml", config),
        ("app/a.yaml", &service("a", 80)),
        ("vendor/b.yaml", &service("b", 81)),
        ("vendor/broken.yaml", "apiVersion: v1\nkind: ["),
        ("old/c.yaml", &service("c", 82)),
    ]);
    let run = project.run("check --format=json");
    assert_eq!(run.findings(), ["node-port-range app/a.yaml:6", "unused-ignore portwarden.toml:5"]);
    assert_eq!(run.json()["summary"]["ignored"], 2);
    // A part of the project cannot tell which ignores the rest needs.
    assert_eq!(project.findings("check vendor"), NONE);
    assert_eq!(project.findings(&format!("check {}", project.path("vendor").display())), NONE);
}

#[test]
fn a_baseline_outlives_moves_and_hides_nothing_new() {
    let project = Project::new(&[("a.yaml", &service("a", 80)), ("b.yaml", &service("b", 81))]);
    assert_eq!(project.run("check --write-baseline=known.json").status, 0);
    insta::assert_snapshot!(project.read("known.json"));

    project.write("a.yaml", service("c", 82));
    project.write("b.yaml", "");
    project.write("moved/a.yaml", format!("\n\n{}", service("a", 80)));
    let run = project.run("check --baseline=known.json --format=json");
    assert_eq!(run.findings(), ["node-port-range a.yaml:6"]);
    assert_eq!(
        ["baselined", "stale_baseline"].map(|key| run.json()["summary"][key].take()),
        [1, 1]
    );
}

#[test]
fn a_file_that_is_no_baseline_is_neither_used_nor_overwritten() {
    let project = Project::new(&[
        ("a.yaml", &service("a", 80)),
        ("next.json", r#"{"version": 2, "other": []}"#),
    ]);
    project.run("check --baseline=next.json").refused_with("it has version 2");
    project.run("check --write-baseline a.yaml").refused_with("refusing to overwrite");
    assert_eq!(project.read("a.yaml"), service("a", 80));
}
