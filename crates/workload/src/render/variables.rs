//! The variables through which every container learns the listeners' addresses.

use k8s_openapi::api::core::v1::EnvVar;
use portwarden_model::Host;

use super::{
    Resolved, advertised,
    container::{field_variable, key_variable},
};
use crate::Input;

const POD_IP_VARIABLE: &str = "LISTENER_POD_IP";

/// The variables that come first in every container, each with its origin.
pub(super) fn of(listeners: &[Resolved]) -> Vec<(EnvVar, String)> {
    let on_pod_ip = listeners.iter().find(|listener| listener.host() == Some(&Host::PodIp));
    let pod_ip = on_pod_ip.map(|first| {
        (field_variable(POD_IP_VARIABLE, "status.podIP"), first.address_field.clone())
    });
    let own = listeners.iter().flat_map(|listener| {
        let variables = of_address(listener).into_iter().chain(advertised::variables(listener));
        variables.map(|variable| (variable, listener.address_field.clone()))
    });
    pod_ip.into_iter().chain(own).collect()
}

fn of_address(listener: &Resolved) -> Vec<EnvVar> {
    let Some(address) = &listener.address else {
        // An address that we could not look up is left for the kubelet to read.
        let sources = listener.spec.address_from.iter().map(|source| &source.config_map_key_ref);
        let variable = listener.variable("ADDRESS");
        return sources
            .map(|source| {
                key_variable(&variable, Input::config_map(&source.name), &source.key, false)
            })
            .collect();
    };
    let port = address.port().to_string();
    let whole = address.to_string().replace(Host::POD_IP, &format!("$({POD_IP_VARIABLE})"));
    let written_host = whole.rsplit_once(':').map_or("", |(host, _)| host);
    let (host, dialled_host) = match written_host {
        "" | "0.0.0.0" => ("0.0.0.0", "127.0.0.1"),
        "[::]" => ("[::]", "[::1]"),
        host => (host, host),
    };
    let url = format!("{}://{dialled_host}:{port}", listener.scheme());
    [("ADDRESS", whole.as_str()), ("HOST", host), ("PORT", &port), ("URL", &url)]
        .map(|(suffix, value)| EnvVar {
            name: listener.variable(suffix),
            value: Some(value.into()),
            value_from: None,
        })
        .into()
}
