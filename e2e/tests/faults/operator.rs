//! Keeps a process of the operator running behind the proxy, as a kubelet would.

use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use kube::{Api, api::DeleteParams};
use portwarden_e2e::{api::RUNTIME, portwarden};
use serde_json::json;
use tokio::{net::TcpListener, process::Command, sync::oneshot, task::JoinHandle};

use crate::proxy::{Gateway, Proxy};

/// It is killed when this is dropped.
pub struct Operator {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Operator {
    pub fn start(proxy: &Arc<Proxy>, parts: &'static str) -> Self {
        let (proxy, (stop, mut stopped)) = (Arc::clone(proxy), oneshot::channel());
        let task =
            RUNTIME.spawn(async move { while run_once(&proxy, parts, &mut stopped).await {} });
        Self { running: Some((stop, task)) }
    }

    pub fn has_exited(&self) -> bool {
        self.running.as_ref().is_some_and(|(_, task)| task.is_finished())
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if let Some((stop, task)) = self.running.take() {
            drop(stop);
            _ = RUNTIME.block_on(task);
        }
    }
}

/// Runs one operator process, and returns whether to restart it.
async fn run_once(proxy: &Arc<Proxy>, parts: &str, stopped: &mut oneshot::Receiver<()>) -> bool {
    let (starting, namespace) = (proxy.busy(), &proxy.namespace);
    // Otherwise each process would wait 15 seconds for its predecessor's Lease to expire.
    let leases = Api::<Lease>::namespaced(proxy.client.clone(), namespace);
    _ = leases.delete("portwarden", &DeleteParams::default()).await;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    // No wildcard listener has this port, or the proxy could not have bound it.
    let metrics = format!("--metrics-address=127.0.0.2:{}", address.port());
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let config = json!({
        "current-context": "proxy",
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy"}}],
        "clusters": [{"name": "proxy", "cluster": {"server": format!("http://{address}")}}],
    });
    std::fs::write(&kubeconfig, config.to_string()).unwrap();
    let mut process = Command::from(portwarden(["operator", &metrics]))
        .args(["--parts", parts, "--namespace", namespace, "--watch-namespaces", namespace])
        .env_clear()
        .env("KUBECONFIG", kubeconfig.path())
        // As in a pod, it then does not compete for the Leases of the other runs.
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .stderr(proxy.log.try_clone().unwrap())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    drop(starting);

    let gateway = Gateway::new(proxy);
    let goes_on = tokio::select! {
        () = Arc::clone(&gateway).serve(listener) => false,
        () = gateway.ended.notified() => true,
        () = proxy.kill.notified() => true,
        _ = stopped => false,
        status = process.wait() => {
            proxy.note(&format!("{status:?}"));
            false
        }
    };
    let _busy = proxy.busy();
    _ = process.kill().await;
    gateway.end().await;
    goes_on
}
