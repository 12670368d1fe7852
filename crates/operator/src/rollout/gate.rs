//! Asks new pods whether they have recovered.
//!
//! The requests go through the API server's pod proxy, which an operator outside the cluster can reach as well.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Limited};
use k8s_openapi::api::core::v1 as core;
use kube::client::Body;
use kube::{Api, Client};
use portwarden_rollout::{Gate, GateAnswer, Member};
use tracing::debug;

const CONCURRENT_REQUESTS: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_MIB: usize = 8;

/// By the pod's UID.
pub type Answers = HashMap<String, GateAnswer>;

pub async fn ask_all(client: &Client, namespace: &str, members: &[Member]) -> Answers {
    let mut questions = Vec::new();
    for member in members {
        let Some(gate) = &member.set.policy_or_default().gate else {
            continue;
        };
        for pod in member.awaiting_gate() {
            questions.push(async move {
                let answer =
                    tokio::time::timeout(TIMEOUT, ask(client, namespace, &pod.name, gate)).await;
                let answer =
                    answer.unwrap_or_else(|_| Err(format!("no answer within {TIMEOUT:?}")));
                (pod.uid.clone(), answer.unwrap_or_else(GateAnswer::Closed))
            });
        }
    }
    stream::iter(questions).buffer_unordered(CONCURRENT_REQUESTS).collect().await
}

async fn ask(
    client: &Client,
    namespace: &str,
    pod: &str,
    gate: &Gate,
) -> Result<GateAnswer, String> {
    let port = port(client, namespace, pod, gate.port()).await?;
    let uri = format!("/api/v1/namespaces/{namespace}/pods/{pod}:{port}/proxy{}", gate.path());
    let request = http::Request::get(uri).body(Body::empty()).map_err(unreachable)?;
    let (head, body) = client.send(request).await.map_err(unreachable)?.into_parts();
    let body = Limited::new(body, MAX_ANSWER_MIB << 20).collect().await;
    let body =
        body.map_err(|_| format!("the answer broke off, or is larger than {MAX_ANSWER_MIB} MiB"))?;
    Ok(gate.judge(head.status.as_u16(), &String::from_utf8_lossy(&body.to_bytes())))
}

/// The proxy knows no port names.
async fn port(client: &Client, namespace: &str, pod: &str, port: &str) -> Result<i32, String> {
    if let Ok(number) = port.parse() {
        return Ok(number);
    }
    let pods = Api::<core::Pod>::namespaced(client.clone(), namespace);
    let spec = pods.get(pod).await.map_err(unreachable)?.spec.unwrap_or_default();
    let containers = spec.containers.into_iter().chain(spec.init_containers.unwrap_or_default());
    containers
        .flat_map(|container| container.ports.unwrap_or_default())
        .find(|declared| declared.name.as_deref() == Some(port))
        .map(|declared| declared.container_port)
        .ok_or_else(|| format!("it has no port named {port}"))
}

/// The details vary from one attempt to the next, and would rewrite the report each time.
fn unreachable(error: impl std::fmt::Display) -> String {
    debug!(%error, "cannot ask a gate");
    "the API server could not be asked".to_owned()
}
