//! The ports of a chart's release, each marked as the user's or the chart's.

use portwarden_model::Rule;
use portwarden_product::{ChartPort, Reach, Review};

use super::row::{Clash, Row, Scope};

/// `clashes` are all of the release on that number.
pub fn row<'a>(review: &Review, port: &'a ChartPort, mut clashes: Vec<Clash<'a>>) -> Row<'a> {
    let scope = match port.reach {
        Reach::Pod => Scope::Pod,
        Reach::NodePort => Scope::NodePort,
        Reach::LoadBalancer => Scope::LoadBalancer,
    };
    clashes.retain(|clash| match scope {
        Scope::Pod => clash.rule == Rule::PodPortConflict,
        _ => clash.rule == Rule::NodePortConflict,
    });
    Row {
        port: port.port.get(),
        protocol: "TCP",
        scope,
        container_port: (scope == Scope::Pod).then(|| port.port.get()),
        object: review.object.reference().to_string(),
        name: Some(&port.name),
        declared: true,
        basis: if port.is_yours { "configured" } else { "default" },
        owner: port.origin.first().map(String::as_str),
        origin: &port.origin,
        every_node: scope == Scope::NodePort,
        clashes,
        ..Row::default()
    }
}
