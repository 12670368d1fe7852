//! A program's sockets. Each has one address, from which its port, probes, Service and scrape follow.

use jsonptr::Token;
use k8s_openapi::{api::core::v1 as core, apimachinery::pkg::util::intstr::IntOrString};
use portwarden_workload::{Listener, Probe, Probes, Transport};

use super::{Component, Port, Tls};
use crate::{context::Context, spec::or};

impl Component {
    /// Adds a TCP port that the program learns from `flag`. An entry of `extraArgs` for that flag decides the
    /// address; otherwise the number in the spec's `field` does, or else `default`.
    pub fn listen(
        &mut self,
        name: &str,
        flag: &str,
        (field, written): (&str, &str),
        default: &str,
    ) -> &mut Port {
        let mut port = Port::new(name, or(written, default), format!("{}/{field}", self.field));
        port.is_written = !written.is_empty();
        if let Some(address) = self.flags.take(flag) {
            port.address = address;
            port.field = format!("{}/extraArgs/{}", self.field, Token::new(flag).encoded());
        }
        self.flags.push(flag, port.variable());
        self.ports.push_mut(port)
    }

    /// Like [`Self::listen`], for a port that exists only when the field or the flag is given.
    pub fn listen_if_set(
        &mut self,
        name: &str,
        flag: &str,
        (field, written): (&str, &str),
    ) -> bool {
        let is_set =
            self.flags.get(flag).map_or(!written.is_empty(), |address| !address.is_empty());
        if is_set {
            self.listen(name, flag, (field, written), "");
        }
        is_set
    }

    /// Renames it in the container. Its name in the Service stays.
    pub fn rename_main_port(&mut self, name: &str) {
        if let Some(port) = self.ports.first_mut() {
            name.clone_into(&mut port.name);
            self.flags.replace(self.program.dialect.listen_flag, &port.variable());
        }
    }

    /// Declares the UDP side of the last port, for a flag that opens both.
    pub fn also_on_udp(&mut self, name: &str) {
        let twin = |tcp: &Port| Port {
            name: name.to_owned(),
            service_name: name.to_owned(),
            protocol: Transport::Udp,
            ..tcp.clone()
        };
        self.ports.extend(self.ports.last().map(twin));
    }

    pub(super) fn admin(&self) -> &Port {
        &self.ports[self.admin_port]
    }

    /// Without `-enableTCP6` these programs bind IPv4 only, whatever the address says.
    pub(super) fn enable_ipv6_if_needed(&mut self, context: &Context) {
        let mut hosts = self.ports.iter().filter_map(|port| port.parsed()?.host().ip());
        let needed = hosts.any(|ip| ip.is_ipv6());
        let asked = context.observed.defaults.is_on("VM_ENABLETCP6");
        self.flags.switch("enableTCP6", self.is_native() && (needed || asked));
    }

    pub(super) fn listeners(&self, context: &mut Context) -> Vec<Listener> {
        let listener = |(index, port): (usize, &Port)| Listener {
            name: port.name.clone(),
            address: Some(port.address.clone()),
            protocol: port.protocol,
            scheme: (index == self.admin_port).then(|| self.scheme().to_owned()),
            container: port.sidecar.map(str::to_owned),
            probes: match port.sidecar {
                Some(_) => Some(sidecar_probes()),
                None => (index == self.admin_port).then(|| self.probes(context)),
            },
            ..Listener::default()
        };
        self.ports.iter().enumerate().map(listener).collect()
    }

    /// The probes that follow the listener. One with a handler of its own goes on the container instead.
    fn probes(&self, context: &mut Context) -> Probes {
        let admin = self.admin();
        if admin.is_loopback() && !self.on_host_network() {
            context.note(format!(
                "{} has no probes, as the kubelet cannot reach {} on the pod network",
                self.name, admin.address
            ));
            return Probes::default();
        }
        let written =
            [&self.common.startup_probe, &self.common.readiness_probe, &self.common.liveness_probe];
        let following = written.into_iter().flatten().filter(|probe| !has_own_handler(probe));
        if following
            .filter_map(|probe| probe.http_get.as_ref())
            .any(|get| get.host.is_some() || get.scheme.is_some())
        {
            context.note(format!("a probe's host and scheme are not used without its port: they follow the address of {}", self.name));
        }
        let probe = |written: &Option<core::Probe>, by_default: bool| match written {
            Some(written) if has_own_handler(written) => None,
            Some(written) => Some(self.probe(written.clone())),
            None => by_default.then(|| self.probe(core::Probe::default())),
        };
        Probes {
            startup: probe(&self.common.startup_probe, false),
            readiness: probe(&self.common.readiness_probe, true),
            liveness: probe(&self.common.liveness_probe, self.program.liveness),
        }
    }

    fn probe(&self, written: core::Probe) -> Probe {
        // The kubelet has neither a client certificate nor a PROXY header to send.
        let only_tcp =
            self.tls == Tls::Mutual || self.admin().proxy_protocol || written.tcp_socket.is_some();
        let get = written.http_get.unwrap_or_default();
        let path =
            get.path.or_else(|| (!only_tcp).then(|| self.path(self.program.dialect.health_path)));
        Probe {
            path,
            http_headers: get.http_headers,
            grpc: None,
            initial_delay_seconds: written.initial_delay_seconds,
            period_seconds: written.period_seconds.or(Some(5)),
            timeout_seconds: written.timeout_seconds.or(Some(5)),
            success_threshold: written.success_threshold,
            failure_threshold: written.failure_threshold.or(Some(10)),
        }
    }
}

/// A sidecar is restarted if it hangs, but never takes the program out of its Service.
fn sidecar_probes() -> Probes {
    let health =
        Probe { path: Some("/health".to_owned()), timeout_seconds: Some(5), ..Probe::default() };
    Probes { liveness: Some(health), ..Probes::default() }
}

/// Whether a probe has its own command or port.
pub(super) fn has_own_handler(probe: &core::Probe) -> bool {
    let is_set = |port: &IntOrString| *port != IntOrString::Int(0);
    probe.exec.is_some()
        || probe.grpc.is_some()
        || probe.http_get.as_ref().is_some_and(|get| is_set(&get.port))
        || probe.tcp_socket.as_ref().is_some_and(|tcp| is_set(&tcp.port))
}
