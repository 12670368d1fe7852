//! Starts a broker from the files of its pod, and stops it when the pod hangs up.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::{Router, body::Body, routing::post};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::{net::TcpListener, task::JoinHandle};

use super::{CLUSTERS, Shared, api, lock, model::Launch};
use crate::{api::RUNTIME, command::variable, find, items, text};

/// Each API's section, its listeners and their TLS.
const APIS: [[&str; 3]; 4] = [
    ["redpanda", "admin", "admin_api_tls"],
    ["redpanda", "kafka_api", "kafka_api_tls"],
    ["pandaproxy", "pandaproxy_api", "pandaproxy_api_tls"],
    ["schema_registry", "schema_registry_api", "schema_registry_api_tls"],
];

/// A broker that runs, until this is dropped.
struct Running {
    cluster: Shared,
    disk: String,
    admin_api: JoinHandle<()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.admin_api.abort();
        lock(&self.cluster).stop(&self.disk);
    }
}

/// A free port of this machine's address in the cluster's network.
async fn bind() -> TcpListener {
    let address = format!("10.77.{}.254:0", variable("TEST_CLUSTER"));
    TcpListener::bind(address).await.expect("a port in the test cluster's network")
}

/// Returns the address for pods to call.
pub(super) fn serve() -> SocketAddr {
    let listener = RUNTIME.block_on(bind());
    let address = listener.local_addr().expect("a bound port");
    let answer = async |hello: String| match start(&hello).await {
        Ok((running, calls)) => {
            let never = stream::pending().inspect(move |_| _ = &running);
            Body::from_stream(stream::iter([Ok::<_, Infallible>(calls)]).chain(never))
        }
        Err(error) => Body::from(format!("echo '{error:#}'\n")),
    };
    RUNTIME
        .spawn(async move { axum::serve(listener, Router::new().route("/", post(answer))).await });
    address
}

async fn start(hello: &str) -> Result<(Running, String)> {
    let hello: Value = serde_json::from_str(hello)?;
    let file = |key| -> Result<Value> {
        let yaml = String::from_utf8(BASE64_STANDARD.decode(text(&hello[key]))?)?;
        ensure!(!yaml.contains("$("), "a variable is left in the {key} file");
        Ok(serde_saphyr::from_str(&yaml)?)
    };
    let (config, bootstrap) = (file("config")?, file("bootstrap")?);
    let cluster = lock(&CLUSTERS)
        .get(text(&hello["namespace"]))
        .cloned()
        .context("no test has this namespace")?;
    let (listener, disk) = (bind().await, text(&hello["disk"]).to_owned());
    let calls = calls(&config, listener.local_addr()?)?;
    let [version, user] = ["version", "user"].map(|key| text(&hello[key]).to_owned());
    lock(&cluster).start(&disk, Launch { config, bootstrap, version, user })?;
    let admin_api = tokio::spawn(api::serve(listener, Arc::clone(&cluster), disk.clone()));
    Ok((Running { cluster, disk, admin_api }, calls))
}

/// The functions of `rpk.sh` that open each listener.
fn calls(config: &Value, admin_api: SocketAddr) -> Result<String> {
    let own = &config["redpanda"];
    let mut calls = vec![listen(&own["rpc_server"], "EXEC:true", &own["rpc_server_tls"])];
    for [section, bound, tls] in APIS {
        for (listener, local) in items(&config[section][bound]).iter().zip(1024..) {
            let name = text(&listener["name"]);
            let target = match bound {
                "admin" => format!("TCP:{admin_api}"),
                "kafka_api" => {
                    let told = find(&own["advertised_kafka_api"], "name", name);
                    let host = told["address"].as_str().filter(|host| *host != "0.0.0.0");
                    let host =
                        host.with_context(|| format!("listener {name} advertises no address"))?;
                    calls.push(format!("kafka {local} {host}:{}", told["port"]));
                    format!("TCP:127.0.0.1:{local}")
                }
                _ => format!("EXEC:echo {name}"),
            };
            calls.push(listen(listener, &target, find(&config[section][tls], "name", name)));
        }
    }
    Ok(calls.join("\n") + "\n")
}

fn listen(listener: &Value, target: &str, tls: &Value) -> String {
    let plain = format!("listen {} '{target}'", listener["port"]);
    if tls["enabled"] != true {
        return plain;
    }
    let [certificate, key, trusted] =
        ["cert_file", "key_file", "truststore_file"].map(|key| text(&tls[key]));
    let clients = if tls["require_client_auth"] == true {
        format!("verify=1,cafile={trusted}")
    } else {
        "verify=0".to_owned()
    };
    format!("{plain} cert={certificate},key={key},{clients} {certificate}")
}
