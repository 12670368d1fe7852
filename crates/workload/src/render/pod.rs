//! The pod template: the user's, with what follows from the listeners.

mod sidecar_ports;

use k8s_openapi::api::core::v1::{ContainerPort, EnvVar, PodSpec, PodTemplateSpec};
use portwarden_model::{
    Protocol,
    names::{INPUTS_HASH_ANNOTATION, WORKLOAD_LABEL},
};

use super::{
    Context, Resolved, access, advertised,
    container::{self, POD_FIELD, Slot},
    fingerprint,
    listener::container_of,
    object::Origins,
    own, probe, reloader, resources, service, variables,
    withheld::Withheld,
};
use crate::{Fault, FaultKind, Mode, SidecarPin};

const IDENTITY_ANNOTATION: &str = "portwarden.dev/identity";

/// A rendered pod template.
pub(super) struct Pod {
    pub template: PodTemplateSpec,
    /// Relative to the controller, which holds the template where the `Workload` does.
    pub origins: Origins,
    pub sidecar: Option<SidecarPin>,
}

impl Pod {
    pub fn holds_host_ports(&self) -> bool {
        self.template.spec.as_ref().is_some_and(|pod| {
            let mut ports =
                container::all(pod).flat_map(|container| container.ports.iter().flatten());
            ports.any(|port| port.host_port.is_some() || pod.host_network == Some(true))
        })
    }
}

pub(super) fn build(context: &mut Context) -> Pod {
    let mut pod = context.spec.template.spec.clone().unwrap_or_default();
    if pod.containers.is_empty() {
        context.invalid(
            POD_FIELD,
            "the pod has no container",
            "add one under spec.template.spec.containers",
        );
    }
    let mut origins = Origins::default();
    origins.add("/spec", "/spec");
    let mut metadata = context.spec.template.metadata.clone().unwrap_or_default();
    reloader::add_to(context, &mut pod);
    advertised::add_to(context, &mut pod, &mut metadata);
    resources::set(context, &mut pod);
    access::set_account(context, &mut pod);
    add_listeners(context, &mut pod, &mut origins);
    sidecar_ports::move_to_containers(context.listeners, &mut pod, &mut origins);

    let labels = metadata.labels.get_or_insert_default();
    labels.extend(context.spec.lowering.selector.clone());
    labels.insert(WORKLOAD_LABEL.to_owned(), context.name.clone());
    let hash = fingerprint::of_start_only_inputs(context);
    let identity = (context.spec.mode == Mode::StatefulSet).then(|| identity(context));
    for (key, value) in [(INPUTS_HASH_ANNOTATION, hash), (IDENTITY_ANNOTATION, identity)] {
        if let Some(value) = value {
            metadata.annotations.get_or_insert_default().insert(key.to_owned(), value);
        }
    }
    let mut template = PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) };
    let sidecar = own::set_image(context, &mut template);
    Pod { template, origins, sidecar }
}

/// What a StatefulSet gives its pods from outside their template. As an annotation, a change replaces them.
fn identity(context: &Context) -> String {
    let claims = context
        .spec
        .volume_claim_templates
        .iter()
        .filter_map(|claim| claim.metadata.as_ref()?.name.as_deref());
    format!(
        "service={} claims={}",
        service::headless_name(context),
        claims.collect::<Vec<_>>().join(",")
    )
}

fn add_listeners(context: &mut Context, pod: &mut PodSpec, origins: &mut Origins) {
    check_containers_exist(context, pod);
    let variables = variables::of(context.listeners);
    let withheld = Withheld::of(context, &variables);
    withheld.check_config(context);
    let lists = [
        ("initContainers", pod.init_containers.as_mut()),
        ("containers", Some(&mut pod.containers)),
    ];
    for (list, containers) in lists {
        let mut written = (0..).map(|index| format!("{POD_FIELD}/{list}/{index}"));
        for (index, container) in containers.into_iter().flatten().enumerate() {
            let field = if own::is_own(container) { None } else { written.next() };
            let field = field.unwrap_or_else(|| "/spec/config".to_owned());
            let mut slot =
                Slot { container, pointer: format!("{POD_FIELD}/{list}/{index}"), field, origins };
            slot.origins.add(&slot.pointer, &slot.field);
            withheld.clean_arguments(context, &mut slot);
            slot.prepend_variables(context, &variables, &withheld);
            for listener in context.listeners {
                if container_of(context, Some(listener)) == slot.container.name {
                    slot.declare_port(context, listener);
                    probe::add_to(context, listener, &mut slot);
                }
            }
        }
    }
}

fn check_containers_exist(context: &mut Context, pod: &PodSpec) {
    let sidecars = pod
        .init_containers
        .iter()
        .flatten()
        .filter(|init| init.restart_policy.as_deref() == Some("Always"));
    let running: Vec<_> =
        sidecars.chain(&pod.containers).map(|container| &container.name).collect();
    for listener in context.listeners.iter().filter(|listener| !listener.is_reloader()) {
        if let Some(name) = listener.spec.container.as_ref().filter(|name| !running.contains(name))
        {
            let (field, message) =
                (format!("{}/container", listener.field), format!("no container {name:?} runs"));
            context.invalid(
                field,
                message,
                "name a container of the template, or a native sidecar",
            );
        }
    }
}

impl Slot<'_> {
    /// Kubernetes expands `$(VAR)` only from earlier entries, so ours go first.
    fn prepend_variables(
        &mut self,
        context: &mut Context,
        variables: &[(EnvVar, String)],
        withheld: &Withheld,
    ) {
        let mut all: Vec<_> = variables.iter().map(|(variable, _)| variable.clone()).collect();
        for (index, (_, origin)) in variables.iter().enumerate() {
            self.origins.add(format!("{}/env/{index}", self.pointer), origin);
        }
        for (index, variable) in self.container.env.iter().flatten().enumerate() {
            let field = format!("{}/env/{index}", self.field);
            if variables.iter().any(|(ours, _)| ours.name == variable.name) {
                context.invalid(
                    &field,
                    format!("{} belongs to a listener", variable.name),
                    "set the listener's address",
                );
            }
            if withheld.keeps(context, self.container, variable, &field) {
                self.origins.add(format!("{}/env/{}", self.pointer, all.len()), field);
                all.push(variable.clone());
            }
        }
        self.container.env = (!all.is_empty()).then_some(all);
    }

    fn declare_port(&mut self, context: &mut Context, listener: &Resolved) {
        let Some(address) = &listener.address else { return };
        let (name, number) = (&listener.spec.name, i32::from(address.port()));
        let protocol = Protocol::from(listener.spec.protocol).as_str();
        let ports = self.container.ports.get_or_insert_default();
        let repeats = |port: &ContainerPort| {
            port.name.as_ref() == Some(name)
                || (port.container_port == number
                    && port.protocol.as_deref().unwrap_or("TCP") == protocol)
        };
        let already_refused = context
            .faults
            .iter()
            .any(|fault| matches!(fault.kind, FaultKind::Collision | FaultKind::Port));
        if ports.iter().any(repeats) && !already_refused {
            let message = format!(
                "container {} declares the port of listener {name} twice",
                self.container.name
            );
            let help = "remove it from the template's ports; a container has one listener for each port and protocol";
            context
                .faults
                .push(Fault::new(FaultKind::Port, &listener.field, message, help).on_port(number));
        }
        let pointer = format!("{}/ports/{}", self.pointer, ports.len());
        listener.add_port_origins(self.origins, &pointer);
        // With a `hostIP` the scheduler agrees with the kernel: other addresses of that port stay free.
        let host_ip =
            address.host().ip().filter(|ip| context.host_network() && !ip.is_unspecified());
        ports.push(ContainerPort {
            name: Some(name.clone()),
            container_port: number,
            protocol: Some(protocol.to_owned()),
            host_port: host_port(context, listener, number),
            host_ip: host_ip.map(|ip| ip.to_string()),
        });
    }
}

fn host_port(context: &mut Context, listener: &Resolved, number: i32) -> Option<i32> {
    let Some(host_port) = listener.spec.host_port else {
        return context.host_network().then_some(number);
    };
    let field = format!("{}/hostPort", listener.field);
    if context.host_network() {
        context.invalid(
            field,
            "under hostNetwork the listener is on the node already",
            "remove hostPort",
        );
    } else {
        listener.refuse_if_loopback(context, field, "a host port");
    }
    Some(host_port)
}
