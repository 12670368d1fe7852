use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kube::Client;
use portwarden_engine::{Config, products};
use portwarden_victoriametrics::Defaults as VmDefaults;
use tokio::sync::watch;

use crate::{
    Args, agent::reports::Standings, events::Events, inventory::Inventory, metrics::Metrics,
    watch::Watches,
};

/// What the webhook and all controllers share.
pub(crate) struct Context {
    /// Never retries by itself: a request is repeated by a new reconcile, on fresh facts.
    pub client: Client,
    pub args: Args,
    pub events: Events,
    pub metrics: Metrics,
    /// The watches that every replica runs, and without which it is not ready.
    pub watches: Watches,
    /// The last valid `portwarden.toml`.
    pub config: watch::Sender<Arc<Config>>,
    /// The namespaces whose pods are repaired.
    pub repairing: watch::Sender<BTreeSet<String>>,
    /// The chain that the webhook serves, once there is one.
    pub certificate: watch::Sender<Option<Vec<u8>>>,
    /// Fires when the inventory has changed in a way that may change a verdict.
    pub inventory_changes: watch::Sender<()>,
    /// What the agents report about memory.
    pub standings: watch::Sender<Standings>,
    /// The `VM_*` variables.
    pub vm_defaults: VmDefaults,
    inventory: Mutex<Inventory>,
}

impl Context {
    pub fn new(mut cluster: kube::Config, args: Args) -> Result<Self, kube::Error> {
        cluster.default_retry = false;
        let (client, metrics) = (Client::try_from(cluster)?, Metrics::new());
        let environment = products::defaults_among(std::env::vars_os());
        let vm_defaults = VmDefaults::new(environment.clone());
        Ok(Self {
            events: Events::new(client.clone()),
            watches: Watches::new(&metrics),
            client,
            args,
            metrics,
            config: watch::Sender::default(),
            repairing: watch::Sender::default(),
            certificate: watch::Sender::default(),
            standings: watch::Sender::default(),
            inventory_changes: watch::Sender::default(),
            inventory: Mutex::new(Inventory::new(environment)),
            vm_defaults,
        })
    }

    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.config.borrow())
    }

    pub fn inventory(&self) -> MutexGuard<'_, Inventory> {
        self.inventory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `change` returns whether a verdict may have changed.
    pub fn update_inventory(&self, change: impl FnOnce(&mut Inventory, &Config) -> bool) {
        if change(&mut self.inventory(), &self.config()) {
            self.inventory_changes.send_replace(());
        }
    }
}
