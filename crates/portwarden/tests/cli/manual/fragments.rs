//! Examples that show a few fields, each put into the object that its page has in mind.

use portwarden_manual::Page;
use serde_json::json;

use super::yaml;
use crate::support::Project;

#[test]
fn each_config_gives_a_workload_its_reloader() {
    let workloads = Page::named("docs/workload.md");
    for (page, section) in
        [("docs/workload.md", "Config files"), ("docs/reloader.md", "The reloader")]
    {
        let mut workload = yaml(&workloads.blocks[0].text);
        let page = Page::named(page);
        let fragment = page.blocks.iter().find(|block| block.section == section).unwrap();
        workload["spec"]["config"] = yaml(&fragment.text)["config"].take();
        let name = &workload["spec"]["config"]["secret"];
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});

        let run = Project::new(&[]).pipe(&format!("---\n{secret}\n---\n{workload}"), "render -");
        assert_eq!(run.status, 0, "{}: {}", fragment.place(), run.stderr);
        assert!(run.stdout.contains("--confirm-metric="), "{}", run.stdout);
    }
}

#[test]
fn the_gates_annotations_are_a_policy_with_a_gate() {
    let page = Page::named("docs/rollouts.md");
    let [annotations] = page.blocks_in("Settings");
    let set = json!({
        "metadata": {"annotations": yaml(&annotations.text)},
        "spec": {"selector": {}, "template": {}, "updateStrategy": {"type": "OnDelete"}},
    });
    let set: k8s_openapi::api::apps::v1::StatefulSet = serde_json::from_value(set).unwrap();
    assert!(portwarden_rollout::Set::from(&set).policy.unwrap().gate.is_some());
}
