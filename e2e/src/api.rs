//! One API client for all tests, behind blocking calls.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use anyhow::{Context, Result};
use kube::api::{ApiResource, DynamicObject};
use kube::discovery::{Discovery, Scope};
use kube::{Api, Client};
use serde_json::Value;
use tokio::runtime::{Builder, Handle};

use crate::cluster;

/// Runs on a thread of its own, so its tasks go on while a test blocks.
pub static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    // Without this check, a stray `cargo test -- --ignored` would run against whatever cluster kubectl points at.
    cluster::state();
    RUNTIME.block_on(Client::try_default()).expect("a client for the test cluster")
});

/// The API of a kind, by its lower-case singular or plural name.
pub fn api(namespace: &str, kind: &str) -> Result<Api<DynamicObject>> {
    let (resource, scope) = resolve(kind)?;
    Ok(match scope {
        Scope::Cluster => Api::all_with(CLIENT.clone(), &resource),
        Scope::Namespaced => Api::namespaced_with(CLIENT.clone(), namespace, &resource),
    })
}

fn resolve(kind: &str) -> Result<(ApiResource, Scope)> {
    static KNOWN: LazyLock<Mutex<HashMap<String, (ApiResource, Scope)>>> =
        LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if !known.contains_key(kind) {
        let discovery = Discovery::new(CLIENT.clone()).exclude(&["events.k8s.io"]);
        for group in RUNTIME.block_on(discovery.run_aggregated())?.groups() {
            for (resource, capabilities) in group.resources_by_stability() {
                for name in [resource.kind.to_lowercase(), resource.plural.clone()] {
                    known.insert(name, (resource.clone(), capabilities.scope.clone()));
                }
            }
        }
    }
    known.get(kind).cloned().with_context(|| format!("the cluster has no kind {kind:?}"))
}

/// An object as kubectl shows it, without `managedFields`.
pub fn to_json(mut object: DynamicObject) -> Value {
    object.metadata.managed_fields = None;
    serde_json::to_value(object).expect("an object that came as JSON")
}
