//! Probes that dial a listener where it really is.

use k8s_openapi::{
    api::core::v1::{self as core, GRPCAction, HTTPGetAction, TCPSocketAction},
    apimachinery::pkg::util::intstr::IntOrString,
};
use portwarden_model::ListenAddress;

use super::{Context, Resolved, container::Slot};
use crate::{Probe, Transport};

pub(super) fn add_to(context: &mut Context, listener: &Resolved, slot: &mut Slot) {
    let (Some(address), Some(probes)) = (&listener.address, &listener.spec.probes) else { return };
    if listener.is_reloader() && listener.is_loopback() && !context.host_network() {
        context.note(format!(
            "the reloader has no probes, as the kubelet cannot reach {address} on the pod network"
        ));
        return;
    }
    let container = &mut *slot.container;
    for (kind, wanted, place) in [
        ("startup", &probes.startup, &mut container.startup_probe),
        ("readiness", &probes.readiness, &mut container.readiness_probe),
        ("liveness", &probes.liveness, &mut container.liveness_probe),
    ] {
        let Some(wanted) = wanted else { continue };
        let field = format!("{}/probes/{kind}", listener.field);
        if place.is_some() {
            context.invalid(
                &field,
                format!("container {} has a {kind} probe already", container.name),
                "keep one",
            );
        }
        check(context, listener, wanted, &field);
        *place = Some(build(listener, address, wanted));
        slot.origins.add(format!("{}/{kind}Probe", slot.pointer), field);
    }
}

fn check(context: &mut Context, listener: &Resolved, probe: &Probe, field: &str) {
    let name = &listener.spec.name;
    if listener.spec.protocol == Transport::Udp {
        context.invalid(
            field,
            format!("listener {name} is UDP, which no probe speaks"),
            "probe a TCP listener",
        );
    } else if probe.path.is_some() && probe.grpc.is_some() {
        context.invalid(field, "a probe is either HTTP or gRPC", "remove path or grpc");
    } else if probe.path.is_none() && probe.http_headers.is_some() {
        context.invalid(field, "only an HTTP probe sends headers", "add a path");
    } else if probe.grpc.is_some() {
        listener.refuse_if_loopback(context, field.to_owned(), "a gRPC probe, which has no host,");
    } else if !context.host_network() {
        listener.refuse_if_loopback(context, field.to_owned(), "on the pod network, a probe");
    }
}

fn build(listener: &Resolved, address: &ListenAddress, wanted: &Probe) -> core::Probe {
    let mut probe = core::Probe {
        initial_delay_seconds: wanted.initial_delay_seconds,
        period_seconds: wanted.period_seconds,
        timeout_seconds: wanted.timeout_seconds,
        success_threshold: wanted.success_threshold,
        failure_threshold: wanted.failure_threshold,
        ..core::Probe::default()
    };
    // Without a host the kubelet dials the pod's IP.
    let host = address.host().ip().filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string());
    let port = IntOrString::String(listener.spec.name.clone());
    if let Some(grpc) = &wanted.grpc {
        probe.grpc = Some(GRPCAction {
            port: address.port().into(),
            service: grpc.service.clone(),
            ..Default::default()
        });
    } else if wanted.path.is_some() {
        let scheme = (listener.scheme() == "https").then(|| "HTTPS".to_owned());
        let (path, http_headers) = (wanted.path.clone(), wanted.http_headers.clone());
        probe.http_get =
            Some(HTTPGetAction { host, port, path, scheme, http_headers, ..Default::default() });
    } else {
        probe.tcp_socket = Some(TCPSocketAction { host, port });
    }
    probe
}
