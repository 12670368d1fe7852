//! Input and exit status.

use crate::support::{NONE, Project, Run, agent, json_list, service, utf16};

#[test]
fn the_exit_status_follows_fail_on() {
    let unused = service("web, annotations: {ignore.portwarden.dev/invalid-port: old}", 30080);
    let project = Project::new(&[
        ("good.yaml", &service("a", 30080)),
        ("error.yaml", &service("a", 80)),
        ("warning.yaml", &unused),
    ]);
    for (args, status) in [
        ("good.yaml --fail-on=warning", 0),
        ("warning.yaml", 0),
        ("warning.yaml --fail-on=warning", 1),
        ("error.yaml", 1),
        ("error.yaml --fail-on=never", 0),
    ] {
        assert_eq!(project.run(&format!("check {args}")).status, status, "{args}");
    }
    project.run("check good.yaml missing.yaml").refused_with("cannot read missing.yaml");
    project.pipe("", "check -").refused_with("standard input is empty");
}

#[test]
fn however_a_file_was_saved_it_gives_the_same_finding() {
    let clean = agent("a", 9101, 9100);
    let project = Project::new(&[("a.yaml", &clean)]);
    let expected = project.run("check --format=json");
    assert_eq!(expected.findings(), ["listen-port-mismatch a.yaml:16"]);
    let crlf = clean.replace('\n', "\r\n");
    for bytes in [
        utf16(&crlf),
        format!("\u{FEFF}{crlf}").into_bytes(),
        clean.trim_end().into(),
        format!("{clean}---\n---\n# nothing\n...\n").into_bytes(),
        [clean.as_bytes(), b"# caf\xE9\n"].concat(),
    ] {
        project.write("a.yaml", bytes);
        assert_eq!(project.run("check --format=json").stdout, expected.stdout);
    }
    assert_eq!(
        project.pipe(&clean, "check - --format=json").findings(),
        ["listen-port-mismatch <stdin>:16"]
    );
    assert_eq!(
        project.pipe(&json_list(&clean).to_string(), "check - --format=json").findings(),
        ["listen-port-mismatch <stdin>:1"]
    );
}

#[test]
fn a_directory_may_hold_anything() {
    let project = Project::new(&[
        ("app/web.YML", &service("web", 80)),
        ("app/broken.yaml", &format!("apiVersion: v1\nkind: a: b\n---\n{}", service("after", 81))),
        (".github/workflows/ci.yml", "on: [push]\njobs: {a: ${{ matrix }}: b}\n"),
        ("package.json", "{\"name\": \"x\",}"),
        (".gitignore", "build/\n"),
        ("build/web.yaml", &service("built", 82)),
    ]);
    assert_eq!(
        project.findings("check"),
        [
            "unreadable-manifest app/broken.yaml:2",
            "node-port-range app/broken.yaml:9",
            "node-port-range app/web.YML:6"
        ]
    );
    assert_eq!(project.findings("check build"), ["node-port-range build/web.yaml:6"]);
}

#[test]
fn a_run_that_could_read_nothing_does_not_pass() {
    let project = Project::new(&[("a.yaml", "apiVersion: v1\nkind: [\n")]);
    assert_eq!(project.run("check --fail-on=never").status, 2);
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let project = Project::new(&[]);
    std::fs::File::create(project.path("huge.yaml")).unwrap().set_len(513 << 20).unwrap();
    project.run("check huge.yaml").refused_with("larger than the limit of 512 MiB");
}

#[test]
fn a_file_given_twice_counts_once() {
    let project = Project::new(&[("a.yaml", &service("a", 30080))]);
    let run = project.run("check . a.yaml ./a.yaml --format=json");
    assert_eq!((run.findings(), &run.json()["summary"]["objects"]), (vec![], &1.into()));
}

#[cfg(unix)]
#[test]
fn links_neither_loop_nor_leave_in_silence() {
    let project = Project::new(&[
        ("app/a.yaml", &service("a", 30080)),
        ("other/b.yaml", &service("b", 30080)),
    ]);
    for (target, link) in [(".", "app/loop"), ("../other", "app/out")] {
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
    }
    let run = project.run("check app --format=json");
    assert_eq!(run.findings(), NONE);
    assert_eq!(run.unchecked(), ["app/out: links to a directory outside the input"]);
}

#[test]
fn a_closed_pipe_keeps_the_exit_status() {
    let project = Project::new(&[("a.yaml", &service("a", 80))]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(project.command("check").stdout(writer));
    assert_eq!((run.status, run.stderr.as_str()), (1, ""));
}

#[test]
fn the_nearest_configuration_applies() {
    let project = Project::new(&[
        ("app/a.yaml", &service("a", 80)),
        ("portwarden.toml", "node-port-range = '1-100'"),
    ]);
    assert_eq!(project.findings("check app/a.yaml"), NONE);
    project.write("portwarden.toml", "\nnode-prot-range = '1-100'");
    project
        .run("check app")
        .refused_with("portwarden.toml: line 2: unknown field `node-prot-range`");
}

#[test]
fn explain_describes_every_rule_that_it_lists() {
    let project = Project::new(&[]);
    let list = project.run("explain").stdout;
    let names: Vec<_> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(
        ["host-port-conflict", "unreadable-manifest", "unused-ignore"]
            .iter()
            .all(|name| names.contains(name))
    );
    for name in names {
        assert!(project.run(&format!("explain {name}")).stdout.starts_with(&format!("# {name}\n")));
    }
    project.run("explain host-port-confict").refused_with("host-port-conflict");
}

#[test]
fn a_workloads_node_ports_are_judged_together_with_its_other_faults() {
    let workload = "apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: db}
spec:
  mode: StatefulSet
  replicas: 5
  listeners:
  - name: client
    address: ':9000'
    external:
      type: NodePort
      services: PerReplica
      sourceRanges: [192.0.2.0/24]
      nodePorts:
      - 30001
      - 30001
      - 30080
      - 80
  template: {spec: {containers: [{name: db, image: db}]}}
";
    let project =
        Project::new(&[("a.yaml", &crate::support::service("shop", 30080)), ("db.yaml", workload)]);
    assert_eq!(
        project.findings("check"),
        [
            "invalid-workload db.yaml:13",
            "invalid-workload db.yaml:14",
            "node-port-conflict db.yaml:16",
            "node-port-conflict db.yaml:17",
            "node-port-range db.yaml:18",
        ]
    );
}
