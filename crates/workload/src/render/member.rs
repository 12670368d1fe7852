//! Listeners that share a Service, whether it is reached from inside the cluster or from outside.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::ServicePort, apimachinery::pkg::util::intstr::IntOrString};
use portwarden_model::{Host, Protocol};

use super::{Context, Resolved};
use crate::{Fault, FaultKind, IpFamily};

/// A listener in a Service, with the settings that it asks for and their place.
pub(super) struct Member<'a, S> {
    pub listener: &'a Resolved,
    pub service: &'a S,
    pub field: String,
}

impl<S> Member<'_, S> {
    /// Adds its entry to a Service's `ports`, and refuses a `number` that is among them already.
    pub fn add_port(
        &self,
        context: &mut Context,
        ports: &mut Vec<ServicePort>,
        number: i32,
        app_protocol: Option<&str>,
    ) {
        let spec = &self.listener.spec;
        let protocol = Some(Protocol::from(spec.protocol).as_str().to_owned());
        if ports.iter().any(|port| port.port == number && port.protocol == protocol) {
            let message = format!("the Service has port {number} twice");
            self.refuse_port(context, number, message, "choose another port, or another Service");
        }
        ports.push(ServicePort {
            name: Some(spec.name.clone()),
            port: number,
            target_port: Some(IntOrString::String(spec.name.clone())),
            protocol,
            app_protocol: app_protocol.map(str::to_owned),
            node_port: None,
        });
    }

    pub fn refuse_port(&self, context: &mut Context, number: i32, message: String, help: &str) {
        let fault = Fault::new(FaultKind::Port, format!("{}/port", self.field), message, help);
        context.faults.push(fault.on_port(number));
    }
}

pub(super) fn check_reachable(
    context: &mut Context,
    listener: &Resolved,
    families: Option<&[IpFamily]>,
    field: &str,
) {
    listener.refuse_if_loopback(context, field.to_owned(), "a Service");
    let wants_ipv6 = families.is_some_and(|families| families.contains(&IpFamily::IPv6));
    if let Some(address) =
        listener.address.as_ref().filter(|_| wants_ipv6 && !listener.is_loopback())
        && matches!(address.host(), Host::Ip(ip) if ip.is_ipv4())
    {
        let message =
            format!("an IPv6 Service cannot reach listener {} on {address}", listener.spec.name);
        let help = format!("listen on :{}", address.port());
        let fault = Fault::new(FaultKind::Loopback, format!("{field}/ipFamilies"), message, help);
        context.faults.push(fault.on_port(address.port()));
    }
}

/// The value of a setting of the whole Service, on which the listeners that set it must agree.
pub(super) fn agreed<S, T: PartialEq>(
    context: &mut Context,
    members: &[Member<S>],
    setting: &str,
    value: impl Fn(&S) -> Option<T>,
) -> Option<T> {
    let mut stated = members.iter().filter_map(|member| Some((member, value(member.service)?)));
    let (first, agreed) = stated.next()?;
    for (other, _) in stated.filter(|(_, value)| *value != agreed) {
        let (one, another) = (&first.listener.spec.name, &other.listener.spec.name);
        let message =
            format!("listeners {one} and {another} share a Service but differ in {setting}");
        context.invalid(&other.field, message, "make them agree, or give one Service another name");
    }
    Some(agreed)
}

pub(super) fn merged<S>(
    context: &mut Context,
    members: &[Member<S>],
    setting: &str,
    map: impl Fn(&S) -> &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let mut all: BTreeMap<_, _> =
        members.iter().flat_map(|member| map(member.service).clone()).collect();
    all.retain(|key, _| {
        agreed(context, members, &format!("{setting} {key}"), |service| {
            map(service).get(key).cloned()
        })
        .is_some()
    });
    all
}
