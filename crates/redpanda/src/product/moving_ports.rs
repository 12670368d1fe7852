//! Keeps a listener's old external port open while a broker may still advertise it.

use portwarden_workload::{RenderedObject, items_of};
use serde_json::{Value, json};

/// The number that clients dial, if the Service is an external one.
fn dialled<'a>(service: &Value, port: &'a Value) -> Option<&'a Value> {
    match service["spec"]["type"].as_str()? {
        "NodePort" => Some(&port["nodePort"]),
        "LoadBalancer" => Some(&port["port"]),
        _ => None,
    }
    .filter(|number| number.is_number())
}

fn ports(service: &Value) -> impl Iterator<Item = &Value> {
    items_of(&service["spec"]["ports"])
}

/// `applied` has the Services as they last were. One that is gone, or a listener that is, was closed on purpose.
pub(super) fn keep(objects: &mut [RenderedObject], applied: &[Value]) {
    let numbers = |service: &Value| {
        ports(service).filter_map(|port| dialled(service, port).cloned()).collect::<Vec<_>>()
    };
    let taken: Vec<_> = objects.iter().flat_map(|object| numbers(&object.json)).collect();
    for RenderedObject { json: service, .. } in objects {
        let identity = |of: &Value| json!([of["kind"], of["metadata"]["name"], of["spec"]["type"]]);
        let Some(before) = applied.iter().find(|before| identity(before) == identity(service))
        else {
            continue;
        };
        for old in ports(before) {
            let Some(number) = dialled(before, old).filter(|number| !taken.contains(number)) else {
                continue;
            };
            let target = &old["targetPort"];
            let has_moved = ports(service).any(|port| port["targetPort"] == *target);
            if let Some(all) = service["spec"]["ports"].as_array_mut().filter(|_| has_moved) {
                // A node port's `port` is only a key, which must differ from the others.
                let mut keys = number.as_u64().into_iter().chain(1..);
                let key = keys.find(|key| all.iter().all(|port| port["port"] != *key));
                let mut kept = old.clone();
                (kept["name"], kept["port"]) = (json!(format!("was-{number}")), json!(key));
                all.push(kept);
            }
        }
    }
}
