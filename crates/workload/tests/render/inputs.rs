//! ConfigMaps and Secrets: addresses read from them, and which changes roll the pods.

use portwarden_workload::{FaultKind, Input};

use crate::{cluster_with, container, offline, template, try_render, workload};

fn address_with(optional: bool, data: Option<&[(&str, &str)]>) -> Result<String, FaultKind> {
    let source = format!("{{configMapKeyRef: {{name: ports, key: http, optional: {optional}}}}}");
    let workload =
        workload(&format!("listeners: [{{name: http, address: ':80', addressFrom: {source}}}]"));
    match try_render(&workload, &cluster_with(Input::config_map("ports"), data)) {
        Ok(mut rendered) => Ok(rendered.listeners.remove(0).address),
        Err(faults) => Err(faults[0].kind),
    }
}

#[test]
fn the_fallback_applies_only_to_a_missing_optional_key() {
    assert_eq!(address_with(true, Some(&[("http", "[::1]:90\n")])).unwrap(), "[::1]:90");
    assert_eq!(address_with(true, Some(&[])).unwrap(), ":80");
    assert_eq!(address_with(true, None).unwrap(), ":80");
    assert_eq!(address_with(true, Some(&[("http", "random")])), Err(FaultKind::Address));
    assert_eq!(address_with(false, Some(&[])), Err(FaultKind::MissingInput));
    assert_eq!(address_with(false, None), Err(FaultKind::MissingInput));
}

#[test]
fn offline_an_unknown_address_is_left_to_the_kubelet() {
    let spec = "listeners: [{name: http, addressFrom: {configMapKeyRef: {name: ports, key: http}}, service: {}}]";
    let rendered = try_render(&workload(spec), &offline()).unwrap();
    assert_eq!(container(&rendered, 0)["env"][0]["valueFrom"]["configMapKeyRef"]["name"], "ports");
    assert!(
        rendered.notes[0].starts_with("ConfigMap ports could not be looked up"),
        "{:?}",
        rendered.notes
    );
}

/// Whether the pod template changes when key `a` of Secret `s` does.
fn rolls(spec: &str) -> bool {
    let [before, after] = ["1", "2"].map(|a| {
        try_render(
            &workload(spec),
            &cluster_with(Input::secret("s"), Some(&[("a", a), ("b", "same")])),
        )
        .unwrap()
    });
    template(&before) != template(&after)
}

#[test]
fn only_what_is_read_at_start_rolls_the_pods() {
    let with_container =
        |fields: &str| format!("template: {{spec: {{containers: [{{name: app, {fields}}}]}}}}");
    let variable = |key: &str| {
        with_container(&format!(
            "env: [{{name: V, valueFrom: {{secretKeyRef: {{name: s, key: {key}}}}}}}]"
        ))
    };
    let volume = |source: &str| format!("template: {{spec: {{volumes: [{{name: v, {source}}}]}}}}");
    let config = "listeners: [{name: http, address: ':80'}]\nconfig: {secret: s, mountPath: /c";
    for (spec, expected) in [
        (variable("a"), true),
        (variable("b"), false),
        (with_container("envFrom: [{secretRef: {name: s}}]"), true),
        (volume("secret: {secretName: s}"), true),
        (volume("projected: {sources: [{secret: {name: s}}]}"), true),
        (volume("secret: {secretName: s, items: [{key: b, path: b}]}"), false),
        (volume("secret: {secretName: s}") + "\nliveVolumes: [v]", false),
        (format!("{config}}}"), true),
        (format!("{config}, reload: {{listener: http}}}}"), false),
    ] {
        assert_eq!(rolls(&spec), expected, "{spec}");
    }
}

#[test]
fn losing_a_needed_input_is_a_fault_and_losing_an_optional_one_is_not() {
    let render = |optional: bool| {
        let spec = format!(
            "template: {{spec: {{volumes: [{{name: v, configMap: {{name: c, optional: {optional}}}}}]}}}}"
        );
        try_render(&workload(&spec), &cluster_with(Input::config_map("c"), None))
    };
    assert!(render(true).is_ok());
    assert_eq!(
        render(false).unwrap_err()[0].to_string(),
        "spec.template.spec.volumes[0]: ConfigMap c does not exist (help: create it)"
    );
}
