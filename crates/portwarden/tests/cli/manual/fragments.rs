//! Examples that show a few fields, each put into the object that its page has in mind.

use portwarden_manual::Page;
use serde_json::json;

use super::yaml;
use crate::support::Project;

#[test]
fn the_config_example_gives_a_workload_its_reloader() {
    let page = Page::named("docs/workload.md");
    let [fragment] = page.blocks_in("Config files");
    let mut workload = yaml(&page.blocks[0].text);
    workload["spec"]["config"] = yaml(&fragment.text)["config"].take();
    let name = &workload["spec"]["config"]["secret"];
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});

    let run = Project::new(&[]).pipe(&format!("---\n{secret}\n---\n{workload}"), "render -");
    assert_eq!(run.status, 0, "{}: {}", fragment.place(), run.stderr);
    assert!(run.stdout.contains("--confirm-metric="), "{}", run.stdout);
}

#[test]
fn the_gate_example_configures_a_gate() {
    let page = Page::named("docs/rollouts.md");
    let [annotations] = page.blocks_in("Settings");
    let set = json!({
        "metadata": {"annotations": yaml(&annotations.text)},
        "spec": {"selector": {}, "template": {}, "updateStrategy": {"type": "OnDelete"}},
    });
    let set: k8s_openapi::api::apps::v1::StatefulSet = serde_json::from_value(set).unwrap();
    assert!(portwarden_rollout::Set::from(&set).policy.unwrap().gate.is_some());
}
