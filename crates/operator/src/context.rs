use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard},
};

use kube::Client;
use portwarden_engine::{Cluster, Config, Touched};
use tokio::sync::{mpsc, watch};

use crate::{args::Args, lock::lock, metrics::Metrics, standings::Standings, watch::Watches};

/// What the webhook and all controllers share.
pub(crate) struct Context {
    /// Never retries by itself: a request is repeated by a new reconcile, on fresh facts.
    pub client: Client,
    pub args: Args,
    pub metrics: Metrics,
    /// The watches that every replica runs, and without which it is not ready.
    pub watches: Watches,
    /// The last valid `portwarden.toml`.
    pub config: watch::Sender<Arc<Config>>,
    /// The namespaces whose pods are repaired.
    pub repairing: watch::Sender<BTreeSet<String>>,
    /// The namespaces in which errors are denied.
    pub enforcing: watch::Sender<BTreeSet<String>>,
    /// The chain that the webhook serves, once there is one.
    pub certificate: watch::Sender<Option<Vec<u8>>>,
    /// What the agents report about memory.
    pub standings: watch::Sender<Standings>,
    cluster: Mutex<Cluster>,
    subscribers: Mutex<Vec<mpsc::UnboundedSender<Touched>>>,
}

impl Context {
    pub fn new(mut cluster: kube::Config, args: Args) -> Result<Self, kube::Error> {
        cluster.default_retry = false;
        let (client, metrics) = (Client::try_from(cluster)?, Metrics::new());
        let assumptions = args.assumptions();
        Ok(Self {
            watches: Watches::new(&metrics),
            client,
            args,
            metrics,
            config: watch::Sender::default(),
            repairing: watch::Sender::default(),
            enforcing: watch::Sender::default(),
            certificate: watch::Sender::default(),
            standings: watch::Sender::default(),
            cluster: Mutex::new(Cluster::new(Arc::default(), assumptions)),
            subscribers: Mutex::default(),
        })
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.config.borrow())
    }

    pub fn set_config(&self, config: Config) {
        let config = Arc::new(config);
        self.cluster().set_config(Arc::clone(&config));
        self.config.send_replace(config);
    }

    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        lock(&self.cluster)
    }

    /// Tells the subscribers before it lets anyone judge the updated cluster.
    pub fn update_cluster(&self, update: impl FnOnce(&mut Cluster) -> Touched) {
        let mut cluster = self.cluster();
        let touched = update(&mut cluster);
        if !touched.is_empty() {
            lock(&self.subscribers).retain(|subscriber| subscriber.send(touched.clone()).is_ok());
        }
    }

    /// What each update of the cluster touches from now on. Nothing is kept once the receiver is dropped.
    pub fn touches(&self) -> mpsc::UnboundedReceiver<Touched> {
        let (sender, receiver) = mpsc::unbounded_channel();
        lock(&self.subscribers).push(sender);
        receiver
    }
}
