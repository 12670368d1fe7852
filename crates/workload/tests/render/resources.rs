//! The requests and limits of the containers that we add.

use serde_json::json;

use crate::{offline, template, try_render, workload};

/// The CPU request and limit, then those of memory, which the init container and the sidecar share.
fn resources(spec: &str, limits: &str) -> String {
    let mut observed = offline();
    let range = format!("spec: {{limits: [{limits}]}}");
    observed.namespace.limit_ranges.push(serde_saphyr::from_str(&range).unwrap());
    let mut workload = workload(spec);
    workload["spec"]["listeners"] = json!([{"name": "http", "address": ":80"}]);
    for (field, value) in [("mountPath", json!("/c")), ("reload", json!({"listener": "http"}))] {
        workload["spec"]["config"][field] = value;
    }
    let rendered = try_render(&workload, &observed).unwrap();
    let pod = &template(&rendered)["spec"];
    let own = &pod["containers"][1]["resources"];
    assert_eq!(*own, pod["initContainers"][0]["resources"]);
    let pair =
        |name: &str| ["requests", "limits"].map(|side| own[side][name].as_str().unwrap_or("-"));
    [pair("cpu"), pair("memory")].concat().join(" ")
}

#[test]
fn a_quota_finds_every_request_and_limit() {
    assert_eq!(resources("config: {secret: s}", ""), "10m 200m 32Mi 384Mi");
    assert_eq!(resources("config: {configMap: c}", ""), "10m 200m 32Mi 256Mi");
    let written = "config: {secret: s, reloaderResources: {limits: {memory: 1Gi}}}";
    assert_eq!(resources(written, ""), "10m 200m - 1Gi");
}

#[test]
fn the_defaults_stay_within_the_namespaces_and_the_pods_bounds() {
    for (limits, expected) in [
        ("{type: Container, min: {cpu: '0.1', memory: 500Mi}}", "100m 200m 500Mi 500Mi"),
        ("{type: Container, max: {cpu: 150m, memory: 200M}}", "10m 150m 32Mi 190Mi"),
        (
            "{type: Container, maxLimitRequestRatio: {cpu: '3', memory: 1500m}}",
            "67m 200m 256Mi 384Mi",
        ),
        (
            "{type: Container, min: {cpu: 20m}}, {type: Container, min: {cpu: 300m}}",
            "300m 300m 32Mi 384Mi",
        ),
        ("{type: Pod, min: {cpu: '1'}}", "10m 200m 32Mi 384Mi"),
    ] {
        assert_eq!(resources("config: {secret: s}", limits), expected, "{limits}");
    }
    let small_pod = "config: {secret: s}\ntemplate: {spec: {resources: {limits: {cpu: 100m}}}}";
    assert_eq!(resources(small_pod, ""), "10m 100m 32Mi 384Mi");
}
