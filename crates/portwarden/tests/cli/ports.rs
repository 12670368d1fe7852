//! `portwarden ports`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Project, Run, agent, items, service};

const HOSTILE: &str = "\"><img src=x onerror=document.title=1>";

/// Two agents that clash on the storage node alone, one on the port next to theirs, and a node port.
fn cluster() -> Project {
    let node = |name| {
        format!(
            "apiVersion: v1\nkind: Node\nmetadata: {{name: {name}, labels: {{pool: {name}}}}}\n---\n"
        )
    };
    let on_storage = agent("disks", 9100, 9100)
        .replace("hostNetwork: true", "hostNetwork: true\n      nodeSelector: {pool: storage}");
    Project::new(&[
        ("nodes.yaml", &(node("storage") + &node("worker"))),
        ("apps/all.yaml", &agent("all", 9100, 9100)),
        ("apps/disks.yaml", &on_storage),
        ("apps/next.yaml", &agent("next", 9101, 9101)),
        ("apps/web.yaml", &service("web", 30000)),
    ])
}

#[test]
fn table() {
    insta::assert_snapshot!(cluster().run("ports").stdout);
    insta::assert_snapshot!("table_without_nodes", cluster().run("ports apps").stdout);
}

#[test]
fn filters() {
    let project = cluster();
    let objects = |args: &str| -> Value {
        let report = project.run(&format!("ports --format=json {args}")).json();
        items(&report["ports"]).map(|row| row["object"].clone()).collect()
    };
    assert_eq!(
        objects("--port=9100 --port=30000"),
        json!(["DaemonSet/all", "DaemonSet/disks", "Service/web"])
    );
    assert_eq!(objects("--port=9100 --node=worker"), json!(["DaemonSet/all"]));
    project.run("ports --node=absent").refused_with("no Node named absent");
}

#[test]
fn a_workloads_clash_is_marked() {
    let workload = "apiVersion: portwarden.dev/v1alpha1\nkind: Workload\nmetadata: {name: w}\nspec:\n  mode: DaemonSet\n  \
                    listeners: [{name: http, address: ':9100'}]\n  \
                    template: {spec: {hostNetwork: true, containers: [{name: c, image: c}]}}\n";
    let project = Project::new(&[("a.yaml", &agent("a", 9100, 9100)), ("w.yaml", workload)]);
    let table = project.run("ports").stdout;
    assert_eq!(table.matches("9100/TCP CLASH").count(), 2, "{table}");
}

#[test]
fn free_ports_avoid_all_that_are_held() {
    let project = cluster();
    for (args, port) in [
        ("--free", "20000"),
        ("--free --port=9100", "9102"),
        ("--free --port=10248", "10251"),
        ("--free --port=30000", "32768"),
        ("--free=node", "30001"),
    ] {
        assert_eq!(project.run(&format!("ports {args}")).stdout.trim(), port, "{args}");
    }
    project.run("ports --free=node --port=40000").refused_with("no such port is free");
}

/// Uses the page as a person would, and notes after each step what the map shows.
const DRIVER: &str = r#"<script>
const shown = () => [...document.querySelectorAll(".map .holder")].filter((holder) => holder.checkVisibility()).map((holder) =>
  `${holder.closest("tr").cells[0].textContent} ${holder.textContent}${holder.closest(".clash") ? " clash" : ""}`);
const type = (text) => {
  document.getElementById("filter").select();
  document.execCommand(text ? "insertText" : "delete", false, text);
  return [shown(), document.getElementById("count").value];
};
document.getElementById("filter").focus();
const seen = {port: type("9100"), part: type("910"), node: type("Worker 9101"), hostile: type("30001 storage")[0], cleared: type("")[1]};
document.getElementById("clashes").click();
Object.assign(seen, {clashes: shown(), title: document.title, images: document.images.length, loads: performance.getEntriesByType("resource").length});
document.body.textContent = `SEEN${JSON.stringify(seen).replaceAll("<", "\\u003c").replaceAll(">", "\\u003e")}SEEN`;
</script>"#;

#[test]
#[ignore = "needs chromium"]
fn the_map_filters_in_a_browser() {
    let project = cluster();
    project.write("hostile.yaml", service(&format!("'{HOSTILE}'"), 30001));
    project.write("map.html", project.run("ports --format=html").stdout + DRIVER);
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--dump-dom",
    ]);
    chromium
        .arg(format!("--user-data-dir={}", project.path("profile").display()))
        .arg(project.path("map.html"));
    let run = Run::of(&mut chromium);
    let seen: Value =
        serde_json::from_str(run.stdout.split("SEEN").nth(1).expect(&run.stderr)).unwrap();
    assert_eq!(
        seen,
        json!({
            "port": [["storage all clash", "storage disks clash", "worker all"], "2 of 5 listeners"],
            "part": [[], "0 of 5 listeners"],
            "node": [["worker next"], "1 of 5 listeners"],
            "hostile": [format!("storage {HOSTILE}")],
            "cleared": "5 of 5 listeners",
            "clashes": ["storage all clash", "storage disks clash"],
            "title": "Ports",
            "images": 0,
            "loads": 0,
        })
    );
}
