use std::sync::Arc;

use kube::Client;
use portwarden_engine::Config;
use tokio::sync::watch;

use crate::{Args, events::Events, metrics::Metrics, watch::Readiness};

/// What all controllers share.
pub(crate) struct Context {
    /// Never retries by itself: a request is repeated by a new reconcile, on fresh facts.
    pub client: Client,
    pub args: Args,
    pub events: Events,
    pub metrics: Metrics,
    pub readiness: Readiness,
    /// The last valid `portwarden.toml`.
    pub config: watch::Sender<Arc<Config>>,
}

impl Context {
    pub fn new(mut cluster: kube::Config, args: Args) -> Result<Self, kube::Error> {
        cluster.default_retry = false;
        let client = Client::try_from(cluster)?;
        Ok(Self {
            events: Events::new(client.clone()),
            client,
            args,
            metrics: Metrics::default(),
            readiness: Readiness::default(),
            config: watch::Sender::default(),
        })
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.config.borrow())
    }
}
