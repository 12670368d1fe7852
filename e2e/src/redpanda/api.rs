//! A broker's admin API, with the errors and the delays of the real one.

use std::time::{Duration, Instant};

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::{Router, body::to_bytes};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;

use super::model::{Cluster, Id};
use super::{Shared, lock};
use crate::{items, text};

/// The properties of which a change needs a restart.
const NEED_A_RESTART: [&str; 2] = ["disable_metrics", "enable_idempotence"];
/// A property with this in its name does not exist.
const UNKNOWN: &str = "no_such";

type Answer = Result<Value, (u16, Value)>;

fn refuse(status: u16, message: &str) -> Answer {
    Err((status, json!({"message": message, "code": status})))
}

struct Call<'a> {
    /// The disk of the broker that is asked.
    disk: &'a str,
    method: &'a str,
    path: Vec<&'a str>,
    headers: &'a HeaderMap,
    body: &'a str,
}

pub(super) async fn serve(listener: TcpListener, cluster: Shared, disk: String) {
    let handle = async move |request: Request| {
        let (head, body) = request.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        let call = Call {
            disk: &disk,
            method: head.method.as_str(),
            path: head.uri.path().split('/').skip(2).collect(),
            headers: &head.headers,
            body: &String::from_utf8_lossy(&body),
        };
        let (answer, is_lost) = call.make(&mut lock(&cluster));
        if is_lost {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        let (status, body) = answer.map_or_else(|refusal| refusal, |body| (200, body));
        (StatusCode::from_u16(status).unwrap_or_default(), body.to_string())
    };
    _ = axum::serve(listener, Router::new().fallback(handle)).await;
}

impl Call<'_> {
    fn header(&self, name: header::HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Whether it comes from the pod's own scripts, and not from the operator.
    fn is_the_pods(&self) -> bool {
        self.header(header::USER_AGENT).starts_with("curl/")
    }

    /// Also returns whether the answer is to be held back.
    fn make(&self, cluster: &mut Cluster) -> (Answer, bool) {
        cluster.advance();
        let before = cluster.history.len();
        let answer = self.answer(cluster);
        let has_changed = cluster.history.len() > before && !self.is_the_pods();
        let hook = cluster.after_a_change.as_ref().filter(|_| has_changed);
        (answer, hook.inspect(|hook| hook()).is_some())
    }

    fn answer(&self, cluster: &mut Cluster) -> Answer {
        let own = cluster.id_of(self.disk);
        match (self.method, &self.path[..], own) {
            ("GET", ["status", "ready"], _) => Ok(
                json!({"status": if own.is_some_and(|id| cluster.has_booted(id)) { "ready" } else { "booting" }}),
            ),
            _ if cluster.is_silent && !self.is_the_pods() => refuse(503, "try later"),
            _ if !self.is_allowed(cluster) => refuse(401, "Unauthorized"),
            ("GET", ["node_config"], _) => Ok(json!({"node_id": own})),
            (.., None) => refuse(503, "not a member"),
            ("GET", path, Some(own)) => read(cluster, own, path),
            _ if cluster.controller().is_none() => refuse(503, "no leader"),
            // A follower passes these on by itself.
            (_, ["brokers", _, "maintenance"], _) => self.write(cluster),
            _ if own != cluster.controller() => refuse(307, "ask the leader"),
            _ => self.write(cluster),
        }
    }

    fn is_allowed(&self, cluster: &Cluster) -> bool {
        let login =
            BASE64_STANDARD.decode(self.header(header::AUTHORIZATION).trim_start_matches("Basic "));
        let login = String::from_utf8(login.unwrap_or_default()).unwrap_or_default();
        let is_superuser = login.split_once(':').is_some_and(|(name, password)| {
            let superusers = cluster.properties.get("superusers").map_or(&[][..], items);
            cluster.users.get(name).is_some_and(|own| own == password)
                && superusers.contains(&json!(name))
        });
        is_superuser || cluster.properties.get("admin_api_require_auth") != Some(&json!(true))
    }

    fn write(&self, cluster: &mut Cluster) -> Answer {
        let body: Value = serde_json::from_str(self.body).unwrap_or_default();
        match (self.method, &self.path[..]) {
            (method, ["brokers", id, what]) => {
                match id.parse().ok().filter(|id| cluster.members.contains_key(id)) {
                    Some(id) => change_broker(cluster, id, method, what),
                    None => refuse(404, "no such broker"),
                }
            }
            ("PUT", ["cluster_config"]) => configure(cluster, &body),
            ("PUT", ["features", "license"]) => {
                self.body.clone_into(&mut cluster.license);
                Ok(Value::Null)
            }
            ("POST", ["security", "users"])
                if cluster.users.contains_key(text(&body["username"])) =>
            {
                refuse(400, "the user exists")
            }
            ("POST", ["security", "users"]) => set_user(cluster, text(&body["username"]), &body),
            ("PUT", ["security", "users", name]) => {
                set_user(cluster, &name.replace("%2D", "-"), &body)
            }
            ("DELETE", ["security", "users", name]) => {
                cluster.users.remove(&name.replace("%2D", "-"));
                Ok(Value::Null)
            }
            _ => refuse(404, "not found"),
        }
    }
}

fn read(cluster: &Cluster, own: Id, path: &[&str]) -> Answer {
    let ids = || cluster.members.keys().copied();
    let down: Vec<_> = ids().filter(|id| !cluster.seems_alive(*id)).collect();
    let topic: Vec<_> = cluster.topic_replicas.iter().map(|_| "kafka/events/0").collect();
    let at_risk = if down.is_empty() { &[][..] } else { &topic };
    Ok(match path {
        ["brokers"] => ids().map(|id| broker(cluster, id)).collect(),
        ["cluster", "health_overview"] => without_empty_lists(json!({
            "is_healthy": down.is_empty() && cluster.controller().is_some(),
            "unhealthy_reasons": down.first().iter().map(|_| "nodes_down").collect::<Vec<_>>(),
            "controller_id": cluster.controller().unwrap_or(-1),
            "all_nodes": ids().collect::<Vec<_>>(),
            "nodes_down": down,
            "under_replicated_partitions": at_risk,
        })),
        ["maintenance"] => maintenance(cluster, own),
        ["broker", "pre_restart_probe"] => {
            json!({"risks": without_empty_lists(json!({"unavailable": at_risk, "rf1_offline": ["kafka/scratch/0"]}))})
        }
        ["broker", "post_restart_probe"] => json!({"load_reclaimed_pc": cluster.reclaimed(own)}),
        ["brokers", id, "decommission"] => {
            match id.parse().ok().and_then(|id| cluster.members.get(&id)) {
                None => return refuse(404, "no such broker"),
                Some(member) if member.leaving.is_none() => {
                    return refuse(400, "it is not being decommissioned");
                }
                Some(_) => {
                    let failures = if cluster.is_too_small() { &topic[..] } else { &[] };
                    without_empty_lists(
                        json!({"finished": false, "replicas_left": 7, "allocation_failures": failures}),
                    )
                }
            }
        }
        ["cluster", "partitions"] => {
            let partition = |(ns, topic, count)| {
                let replicas: Vec<_> =
                    ids().take(count).map(|id| json!({"node_id": id, "core": 0})).collect();
                json!({"ns": ns, "topic": topic, "partition_id": 0, "replicas": replicas})
            };
            let events = cluster.topic_replicas.map(|count| ("kafka", "events", count));
            events
                .into_iter()
                .chain([("redpanda", "controller", usize::MAX)])
                .map(partition)
                .collect()
        }
        ["cluster_config"] => cluster.properties.clone().into(),
        ["cluster_config", "schema"] => json!({"properties": {}}),
        ["cluster_config", "status"] => {
            let status = |id| json!({"node_id": id, "config_version": cluster.config_version, "restart": cluster.members[&id].needs_restart});
            ids().map(status).collect()
        }
        ["security", "users"] => cluster.users.keys().cloned().collect(),
        _ => return refuse(404, "not found"),
    })
}

fn without_empty_lists(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| *value != json!([])));
    object
}

fn broker(cluster: &Cluster, id: Id) -> Value {
    let member = &cluster.members[&id];
    let mut broker = json!({
        "node_id": id,
        "internal_rpc_address": member.address,
        "membership_status": if member.leaving.is_some() { "draining" } else { "active" },
        "is_alive": cluster.seems_alive(id),
        "maintenance_status": maintenance(cluster, id),
    });
    if let Some((launch, _)) = cluster.running.get(&member.disk) {
        broker["version"] = json!(format!("{} - 0123abc", launch.version));
    }
    broker
}

fn maintenance(cluster: &Cluster, id: Id) -> Value {
    match cluster.members[&id].maintenance {
        Some(_) => {
            json!({"draining": true, "finished": cluster.is_drained(id), "errors": false, "failed": 0})
        }
        None => json!({"draining": false}),
    }
}

fn change_broker(cluster: &mut Cluster, id: Id, method: &str, what: &str) -> Answer {
    let member = &cluster.members[&id];
    let (mut maintenance, mut leaving, pod) =
        (member.maintenance, member.leaving, member.pod().to_owned());
    match (method, what) {
        ("PUT", "maintenance") if maintenance.is_some() => {}
        ("PUT", "maintenance") if cluster.members.len() == 1 => {
            return refuse(400, "it is the only broker");
        }
        ("PUT", "maintenance") if cluster.has_maintenance() => {
            cluster.violations.push(format!("drain {pod}, while another was in maintenance mode"));
            return refuse(400, "another broker is in maintenance mode");
        }
        ("PUT", "maintenance") => {
            cluster.take_out(id, "drain");
            maintenance = Some(Instant::now());
        }
        ("DELETE", "maintenance") => {
            cluster.history.extend(maintenance.take().map(|_| format!("release {pod}")));
        }
        ("PUT", "decommission") if leaving.is_none() => {
            cluster.take_out(id, "decommission");
            leaving = Some(Instant::now());
        }
        ("PUT", "recommission") if leaving.take().is_some() => {
            cluster.history.push(format!("recommission {pod}"));
        }
        _ => return refuse(400, "invalid state transition"),
    }
    let member = cluster.members.entry(id).or_default();
    (member.maintenance, member.leaving) = (maintenance, leaving);
    Ok(Value::Null)
}

fn configure(cluster: &mut Cluster, body: &Value) -> Answer {
    let (Some(upsert), Some(remove)) = (body["upsert"].as_object(), body["remove"].as_array())
    else {
        return refuse(400, "it needs upsert and remove");
    };
    let unknown = upsert.keys().filter(|name| name.contains(UNKNOWN));
    let faults: Map<_, _> = unknown.map(|name| (name.clone(), json!("Unknown property"))).collect();
    if !faults.is_empty() {
        return Err((400, faults.into()));
    }
    let before = cluster.properties.clone();
    cluster.properties.retain(|name, _| !remove.contains(&json!(name)));
    cluster.properties.extend(upsert.clone());
    if cluster.properties != before {
        cluster.config_version += 1;
        cluster.history.push("configure".to_owned());
        let restarts =
            NEED_A_RESTART.iter().any(|name| before.get(*name) != cluster.properties.get(*name));
        cluster.members.values_mut().for_each(|member| member.needs_restart |= restarts);
    }
    Ok(json!({"config_version": cluster.config_version}))
}

fn set_user(cluster: &mut Cluster, name: &str, body: &Value) -> Answer {
    if !["SCRAM-SHA-256", "SCRAM-SHA-512"].contains(&text(&body["algorithm"])) {
        return refuse(400, "unknown algorithm");
    }
    cluster.users.insert(name.to_owned(), text(&body["password"]).to_owned());
    Ok(Value::Null)
}
