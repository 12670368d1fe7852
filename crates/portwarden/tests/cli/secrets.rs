//! No output holds a Secret's contents.

use crate::support::{Project, agent, json_list};

const SECRET: &str =
    "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {password: hunter2}\n";

#[track_caller]
fn assert_kept(manifest: &str, rule: &str) {
    let project = Project::new(&[("a.yaml", manifest)]);
    assert!(project.run("check").stdout.contains(rule), "{}", project.run("check").stdout);
    let formats = ["text", "json", "sarif", "github", "junit"]
        .map(|format| format!("check --format={format}"));
    let others = ["check --diff", "ports", "ports --format=json", "ports --format=html"];
    for args in formats.iter().map(String::as_str).chain(others) {
        let run = project.run(args);
        let output = run.stdout + &run.stderr;
        assert!(!output.contains("hunter2"), "{args}: {output}");
    }
}

#[test]
fn beside_a_fault() {
    let faulty = agent("a", 9101, 9100);
    let (head, _) = faulty.split_once("        readinessProbe").unwrap();
    let secret =
        "stringData: {password: hunter2}\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
    assert_kept(&format!("{head}---\n{secret}"), "listen-port-mismatch");
}

#[test]
fn on_the_same_line_as_a_fault() {
    assert_kept(
        &json_list(&format!("{SECRET}---\n{}", agent("a", 9101, 9100))).to_string(),
        "listen-port-mismatch",
    );
}

#[test]
fn as_the_source_of_a_bad_address() {
    let from_secret = "$(ADDRESS)']\n        env: [{name: ADDRESS, valueFrom: {secretKeyRef: {name: s, key: password}}}]";
    let manifest = agent("a", 1, 9100).replace(":1']", from_secret);
    assert_kept(
        &format!("{}---\n{manifest}", SECRET.replace("hunter2", "'hunter2:77777'")),
        "invalid-listen-address",
    );
    assert_kept(
        &format!("{}---\n{manifest}", SECRET.replace("hunter2", "'hunter2.example:9101'")),
        "listen-port-mismatch",
    );
}

#[test]
fn in_a_document_that_does_not_parse() {
    for value in ["\"hunter2", "*hunter2", "!!int hunter2", "a: hunter2"] {
        assert_kept(&SECRET.replace("hunter2", value), "unreadable-manifest");
    }
}

#[test]
fn in_a_rendered_config() {
    let header = "---\napiVersion: operator.victoriametrics.com/v1beta1\nmetadata: {name: a}";
    let route = "targetRefs: [{static: {url: 'http://store'}}]";
    let manifest = format!(
        "{SECRET}{header}\nkind: VMAuth\nspec: {{selectAllByDefault: true}}\n\
         {header}\nkind: VMUser\nspec: {{passwordRef: {{name: s, key: password}}, {route}}}\n"
    );
    let project = Project::new(&[("a.yaml", &manifest)]);
    let run = project.run("render");
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert!(run.stdout.contains("kind: Deployment") && !run.stdout.contains("kind: Secret"));
    assert_eq!(run.stderr.matches("holds credentials").count(), 2, "{}", run.stderr);
    assert!(!run.stdout.contains("hunter2") && !run.stderr.contains("hunter2"));
}

const AGENT: &str =
    "apiVersion: operator.victoriametrics.com/v1beta1\nkind: VMAgent\nmetadata: {name: a}\nspec:\n";

#[test]
fn in_a_flag_beside_a_fault() {
    let spec = "  remoteWrite: [{url: 'http://a'}]\n  extraArgs: {httpListenAddr: ':1', httpAuth.password: hunter2}\n";
    assert_kept(&format!("{AGENT}{spec}"), "listen-port-mismatch");
}

#[test]
fn in_a_url_that_is_at_fault() {
    let url =
        "env: [{name: A_URL, value: 'http://me:hunter2@a:81/?token=hunter2'}]\n        ports:";
    let service = "---\napiVersion: v1\nkind: Service\nmetadata: {name: a}\n\
        spec: {selector: {app: agent}, ports: [{port: 80, targetPort: 9100}]}\n";
    assert_kept(&(agent("a", 9100, 9100).replace("ports:", url) + service), "client-port-mismatch");
    // Here it is beside the line that `--diff` changes.
    assert_kept(&agent("a", 9101, 9100).replace("ports:", url), "listen-port-mismatch");
}

#[test]
fn in_rendered_flags() {
    let spec = "  remoteWrite: [{url: 'http://me:hunter2@a', headers: ['X-Key: hunter2']}]\n  \
        extraArgs: {reloadAuthKey: hunter2, metricsAuthKey: hunter2}\n";
    let run = Project::new(&[("a.yaml", &format!("{AGENT}{spec}"))]).run("render");
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert!(run.stderr.contains("Secret/vmagent-a-credentials-1 holds credentials"));
    // The second is the first in base64.
    for form in ["hunter2", "aHVudGVyMg"] {
        assert!(!run.stdout.contains(form) && !run.stderr.contains(form));
    }
}

#[test]
fn nor_a_hash_of_them_that_a_guess_could_be_tested_against() {
    let pod = "{containers: [{name: a, image: a, envFrom: [{secretRef: {name: s}}]}]}";
    let workload = format!(
        "---\napiVersion: portwarden.dev/v1alpha1\nkind: Workload\nmetadata: {{name: a}}\nspec: {{template: {{spec: {pod}}}}}\n"
    );
    let render = |password: &str, args: &str| {
        let manifest = SECRET.replace("hunter2", password) + &workload;
        Project::new(&[("a.yaml", &manifest)]).run(args)
    };
    let unsalted = render("one", "render");
    assert_eq!(unsalted.stdout, render("two", "render").stdout);
    assert!(unsalted.stderr.contains("set PORTWARDEN_SALT"), "{}", unsalted.stderr);
    let salted = render("one", "render --salt=a").stdout;
    assert_ne!(salted, render("two", "render --salt=a").stdout);
    assert_ne!(salted, render("one", "render --salt=b").stdout);
}
