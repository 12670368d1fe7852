//! Renders small `Workload`s and looks at what follows from them.

#![cfg(test)]

mod access;
mod external;
mod faults;
mod inputs;
mod listeners;
mod pods;
mod resources;
mod watched;

use portwarden_workload::{Contents, Fault, Input, Observed, Rendered, Workload, render};
use serde_json::{Value, json};

/// A `Workload` called `web` with one container, `app`, over which `spec` is merged.
fn workload(spec: &str) -> Value {
    let pod = json!({"containers": [{"name": "app", "image": "app:1"}]});
    let mut workload = json!({
        "apiVersion": "portwarden.dev/v1alpha1",
        "kind": "Workload",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"template": {"spec": pod}},
    });
    merge(&mut workload["spec"], serde_saphyr::from_str(spec).unwrap());
    workload
}

fn merge(base: &mut Value, patch: Value) {
    match patch {
        Value::Object(fields) if base.is_object() => {
            fields.into_iter().for_each(|(key, value)| merge(&mut base[key], value));
        }
        value => *base = value,
    }
}

fn offline() -> Observed {
    Observed { sidecar_image: "portwarden:1".into(), pod_monitors: true, ..Observed::default() }
}

/// A cluster in which `input` holds `data`, or does not exist.
fn cluster_with(input: Input, data: Option<&[(&str, &str)]>) -> Observed {
    let contents = data.map(|data| Contents {
        uid: Some("uid".into()),
        data: data
            .iter()
            .map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec()))
            .collect(),
    });
    Observed { inputs: [(input, contents)].into(), ..offline() }
}

fn try_render(workload: &Value, observed: &Observed) -> Result<Rendered, Vec<Fault>> {
    render(&Workload::from_json(workload)?, observed)
}

fn rendered(spec: &str) -> Rendered {
    try_render(&workload(spec), &offline()).unwrap()
}

fn object<'a>(rendered: &'a Rendered, kind: &str) -> &'a Value {
    &rendered.objects.iter().find(|object| object.json["kind"] == kind).unwrap().json
}

fn template(rendered: &Rendered) -> &Value {
    &rendered.objects.last().unwrap().json["spec"]["template"]
}

fn container(rendered: &Rendered, index: usize) -> &Value {
    &template(rendered)["spec"]["containers"][index]
}
