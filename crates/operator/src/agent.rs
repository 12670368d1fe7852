//! The operator's side of the node agents.
//!
//! ```text
//! every replica:  NodeReports ─▶ the inventory, and each node's standing
//! the leader:     ConfigMap ─▶ the agents' DaemonSet;  standings ─▶ Node conditions;  orphaned reports go
//! ```

mod daemon_set;
mod deploy;
mod nodes;
pub(crate) mod reports;

use crate::context::Context;

/// The leader's work.
pub(crate) async fn run(context: &Context) {
    context.watches.wait().await;
    tokio::join!(deploy::run(context), nodes::run(context));
}
