//! Which watched volumes the program reads through a copy.

use portwarden_workload::{Followed, Input, Rendered, state_secrets};

use crate::{container, rendered, template};

fn watching(source: &str) -> Rendered {
    rendered(&format!(
        "listeners: [{{name: http, address: ':80'}}]
config: {{configMap: c, mountPath: /c, reload: {{listener: http, watchVolumes: [extra]}}}}
template:
  spec:
    volumes: [{{name: extra, {source}}}]
    containers: [{{name: app, volumeMounts: [{{name: extra, mountPath: /extra}}]}}]"
    ))
}

#[test]
fn a_volume_is_copied_only_if_the_copy_is_equivalent() {
    for (source, is_copied) in [
        ("configMap: {name: a, defaultMode: 493}", true),
        ("projected: {sources: [{secret: {name: a}}, {configMap: {name: b}}]}", true),
        ("projected: {sources: [{secret: {name: a}}, {serviceAccountToken: {path: t}}]}", false),
        ("secret: {secretName: a, items: [{key: k, path: p, mode: 256}]}", false),
        ("emptyDir: {}", false),
    ] {
        let rendered = watching(source);
        let expected = if is_copied { "portwarden-copy-0" } else { "extra" };
        assert_eq!(container(&rendered, 0)["volumeMounts"][0]["name"], expected, "{source}");
        let arguments = container(&rendered, 1)["args"].to_string();
        assert_eq!(arguments.contains("--watch-dir"), !is_copied, "{source}");
    }
}

#[test]
fn a_copied_secret_stays_in_memory_and_the_operator_has_room_to_keep_it() {
    let rendered = watching("secret: {secretName: tls}");
    let pod = &template(&rendered)["spec"];
    let volumes = pod["volumes"].as_array().unwrap().iter();
    let in_memory = volumes.filter(|volume| volume["emptyDir"]["medium"] == "Memory");
    assert!(in_memory.map(|volume| &volume["name"]).eq(["portwarden-state", "portwarden-copy-0"]));

    let typed = serde_json::from_value(pod.clone()).unwrap();
    let followed = Followed::of(&typed);
    assert!(followed.inputs().eq(&[Input::config_map("c"), Input::secret("tls")]));
    assert_eq!(
        state_secrets(pod),
        ["web-reloader-state", "web-reloader-state-1", "web-reloader-state-2"]
    );
}
