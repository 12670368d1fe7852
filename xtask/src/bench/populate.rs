//! Fills a cluster whose controller manager is frozen.

use std::ops::Range;

use anyhow::Result;

use super::api::Api;

/// Few enough for one run of curl.
const BATCH: usize = 500;

/// Creates the documents that `make` gives for each index.
pub fn each<D: IntoIterator<Item = String>>(
    api: &Api,
    indices: Range<usize>,
    make: impl Fn(usize) -> D,
) -> Result<()> {
    for batch in indices.collect::<Vec<_>>().chunks(BATCH) {
        api.create(&batch.iter().copied().flat_map(&make).collect::<Vec<_>>(), "")?;
    }
    Ok(())
}

/// Creates what `make` gives for each namespace of these generated workloads. The range starts where a namespace does.
pub fn per_namespace(api: &Api, workloads: Range<usize>, make: fn(&str) -> String) -> Result<()> {
    let mut names: Vec<_> = workloads.map(super::generate::namespace).collect();
    names.dedup();
    api.create(&names.iter().map(|name| make(name)).collect::<Vec<_>>(), "").map(drop)
}

/// No controller makes it, and a pod is refused without one.
pub fn default_account(namespace: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: default\n  namespace: {namespace}\n"
    )
}

pub fn namespace(name: &str) -> String {
    format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n")
}

pub fn nodes(api: &Api, count: usize) -> Result<()> {
    each(api, 0..count, |index| [super::generate::node(index)])?;
    // The API server taints a new Node, and no kubelet will say that it is ready.
    let untainted = serde_json::json!({"spec": {"taints": null}});
    api.patch((0..count).map(|index| (format!("/api/v1/nodes/node-{index}"), untainted.clone())))
}
