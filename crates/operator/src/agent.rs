//! The operator's side of the node agents.
//!
//! ```text
//! every replica:  NodeReports ─▶ the inventory, and each node's standing
//! the leader:     ConfigMap ─▶ the agents' DaemonSet;  standings ─▶ Node conditions;  orphaned reports go
//! ```

mod daemon_set;
mod nodes;
pub(crate) mod reports;

use tokio::sync::watch;

use crate::{
    context::Context,
    fleet::deploy::{self, Deployer},
    names::AGENT,
};

/// The leader's work.
pub(crate) async fn run(context: &Context) {
    context.watches.wait().await;
    let render = &|keys: &_| daemon_set::of(&context.args, keys);
    let deployer =
        Deployer { name: AGENT, metric: "agent_settings_refused", may_monitor: false, render };
    let config_map = watch::Sender::default();
    tokio::join!(deploy::run(context, &deployer, &config_map), nodes::run(context));
}
