//! The connection to the API server.

use std::path::PathBuf;

use anyhow::Result;
use kube::{Client, Config};
use portwarden_connection::ConnectionError;
use tokio::sync::OnceCell;

/// Connects on first use, so that a pod without a token still runs, from its volume.
pub struct Cluster {
    kubeconfig: Option<PathBuf>,
    namespace: Option<String>,
    client: OnceCell<Client>,
}

impl Cluster {
    pub fn new(kubeconfig: Option<PathBuf>, namespace: Option<String>) -> Self {
        Self { kubeconfig, namespace, client: OnceCell::new() }
    }

    /// A client whose default namespace is the pod's.
    pub async fn client(&self) -> Result<Client> {
        self.client.get_or_try_init(|| self.connect()).await.cloned()
    }

    async fn connect(&self) -> Result<Client> {
        let mut config = match &self.kubeconfig {
            Some(path) => portwarden_connection::find(Some(path), None).await?,
            None => Config::incluster()?,
        };
        // Both callers have a backoff of their own, and must learn at once that the API is unreachable.
        config.default_retry = false;
        if let Some(namespace) = &self.namespace {
            config.default_namespace.clone_from(namespace);
        }
        Ok(Client::try_from(config).map_err(ConnectionError::from)?)
    }
}
