//! The containers and volumes that put `spec.config` in place and keep it current.

mod arguments;
mod volumes;

use std::borrow::Cow;

use k8s_openapi::{
    api::core::v1::{
        Capabilities, Container, LocalObjectReference, PodSpec, PodTemplateSpec,
        ResourceRequirements, SeccompProfile, SecurityContext,
    },
    apimachinery::pkg::api::resource::Quantity,
};

use super::{
    Context, advertised, fingerprint,
    listener::Resolved,
    pod::{self, POD_FIELD, field_variable},
};
use crate::{Config, Listener, Probe, Probes, ReloaderAdditions, SidecarPin};

const INIT_CONTAINER: &str = "portwarden-config";
const SIDECAR: &str = "portwarden-reloader";
const LISTENER: &str = "reloader-http";
const LISTENER_FIELD: &str = "/spec/config/reload";
const DEFAULT_ADDRESS: &str = ":8435";
/// The user of Portwarden's image.
const NON_ROOT_USER: i64 = 65532;

/// The one listener that the user does not write.
pub(super) fn listener(context: &Context) -> Option<Resolved<'static>> {
    let config = context.spec.config.as_ref().filter(|config| config.reload.is_some())?;
    let health = |period| {
        Some(Probe {
            path: Some("/health".into()),
            period_seconds: Some(period),
            ..Probe::default()
        })
    };
    let listener = Listener {
        name: LISTENER.into(),
        container: Some(SIDECAR.into()),
        address: Some(config.reloader_address.as_deref().unwrap_or(DEFAULT_ADDRESS).into()),
        probes: Some(Probes { startup: None, readiness: health(5), liveness: health(30) }),
        ..Listener::default()
    };
    let address_field = if config.reloader_address.is_some() {
        "/spec/config/reloaderAddress"
    } else {
        LISTENER_FIELD
    };
    let (field, address_field) = (LISTENER_FIELD.into(), address_field.into());
    Some(Resolved { spec: Cow::Owned(listener), address: None, field, address_field })
}

pub(super) fn is_own(listener: &Resolved) -> bool {
    listener.field == LISTENER_FIELD
}

pub(super) fn owns(container: &Container) -> bool {
    [INIT_CONTAINER, SIDECAR, advertised::WAITER].contains(&container.name.as_str())
}

pub(super) fn add_to(context: &mut Context, listeners: &[Resolved], pod: &mut PodSpec) {
    if let Some(container) = pod::containers(pod).find(|container| owns(container)) {
        context.invalid(
            POD_FIELD,
            format!("the container name {} is Portwarden's", container.name),
            "rename it",
        );
    }
    let Some(config) = &context.spec.config else { return };
    let Some(source) = config.source() else {
        return context.invalid(
            "/spec/config",
            "the config needs exactly one source",
            "set secret or configMap",
        );
    };
    if config.reload.is_none() && config.reloader_address.is_some() {
        let field = "/spec/config/reloaderAddress";
        context.invalid(
            field,
            "no reloader runs without reload",
            "add reload, or remove reloaderAddress",
        );
    }
    let readers = readers(context, config, listeners);
    let user = user_of(pod, readers.first());
    volumes::add_config(context, config, &source, &readers, pod);

    let mut init = container(INIT_CONTAINER, config, user);
    init.args.get_or_insert_default().push("--once".into());
    // First, so that the user's own init containers see the files.
    pod.init_containers.get_or_insert_default().insert(0, init);

    let Some(reload) = &config.reload else { return };
    let Some(arguments) = arguments::for_sidecar(context, reload, &source, listeners) else {
        return;
    };
    if reload.signal.is_some() {
        share_processes(context, pod, user);
    }
    let mut sidecar = container(SIDECAR, config, user);
    sidecar.args.get_or_insert_default().extend(arguments);
    let identity = [
        ("POD_NAME", "metadata.name"),
        ("POD_NAMESPACE", "metadata.namespace"),
        ("POD_UID", "metadata.uid"),
    ];
    sidecar.env = Some(identity.map(|(name, field)| field_variable(name, field)).into());
    volumes::add_sidecar(reload, &mut sidecar, pod);
    extend(&mut sidecar, context.spec.lowering.reloader.clone());
    pod.containers.push(sidecar);
}

fn extend(sidecar: &mut Container, additions: ReloaderAdditions) {
    sidecar.args.get_or_insert_default().extend(additions.args);
    sidecar.env.get_or_insert_default().extend(additions.env);
    sidecar.volume_mounts.get_or_insert_default().extend(additions.volume_mounts);
    sidecar.security_context = additions.security_context.or(sidecar.security_context.take());
}

/// Gives our containers their image: the one they have, unless the rest of the template changes too.
pub(super) fn set_image(context: &Context, template: &mut PodTemplateSpec) -> Option<SidecarPin> {
    pod::containers(template.spec.as_ref()?).find(|container| owns(container))?;
    let template_hash = fingerprint::hash([serde_json::to_vec(template).ok()?.as_slice()]);
    let pinned = context.workload.status.as_ref().and_then(|status| status.sidecar.clone());
    let pin =
        pinned.filter(|pin| pin.template_hash == template_hash).unwrap_or_else(|| SidecarPin {
            image: context.observed.sidecar_image.clone(),
            pull_secrets: context.observed.sidecar_pull_secrets.clone(),
            template_hash,
        });
    let pod = template.spec.as_mut()?;
    for secret in pin.pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() }) {
        let secrets = pod.image_pull_secrets.get_or_insert_default();
        if !secrets.contains(&secret) {
            secrets.push(secret);
        }
    }
    for container in pod::containers_mut(pod).filter(|container| owns(container)) {
        container.image = Some(pin.image.clone());
    }
    Some(pin)
}

/// The names of the containers that see the config. The first is the program that reloads.
fn readers(context: &Context, config: &Config, listeners: &[Resolved]) -> Vec<String> {
    if !config.containers.is_empty() {
        return config.containers.clone();
    }
    let name = config.reload.as_ref().and_then(|reload| reload.listener.as_ref());
    vec![pod::container_of(
        context,
        listeners.iter().find(|listener| Some(&listener.spec.name) == name),
    )]
}

fn user_of(pod: &PodSpec, container: Option<&String>) -> Option<i64> {
    let container = pod::containers(pod).find(|candidate| Some(&candidate.name) == container);
    let own = container.and_then(|container| container.security_context.as_ref()?.run_as_user);
    own.or_else(|| pod.security_context.as_ref()?.run_as_user)
}

fn share_processes(context: &mut Context, pod: &mut PodSpec, user: Option<i64>) {
    let field = "/spec/config/reload/signal";
    if pod.host_pid == Some(true) || pod.share_process_namespace == Some(false) {
        let message = "a signal needs a process namespace that only the pod shares";
        context.invalid(
            field,
            message,
            "remove hostPID and shareProcessNamespace, or reload through a listener",
        );
    }
    if user.is_none() {
        let message =
            "the reloader can signal only its own user, and the program's user is not known";
        context.invalid(
            field,
            message,
            "set securityContext.runAsUser on the pod or the program's container",
        );
    }
    pod.share_process_namespace = Some(true);
}

fn container(name: &str, config: &Config, program_user: Option<i64>) -> Container {
    let signals = config.reload.as_ref().is_some_and(|reload| reload.signal.is_some());
    let (args, mounts) = volumes::directories();
    Container {
        args: Some(["reloader".to_owned()].into_iter().chain(args).collect()),
        volume_mounts: Some(mounts),
        ..own_container(name, Some(config), program_user, signals)
    }
}

/// A container that passes the `restricted` Pod Security level, unless it signals a program that runs as root.
pub(super) fn own_container(
    name: &str,
    config: Option<&Config>,
    program_user: Option<i64>,
    signals: bool,
) -> Container {
    let run_as_user = program_user.filter(|user| signals || *user != 0);
    let security_context = SecurityContext {
        // Left to the image where possible, as some platforms assign the user themselves.
        run_as_user: run_as_user.or(program_user.map(|_| NON_ROOT_USER)),
        run_as_non_root: Some(run_as_user != Some(0)),
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        capabilities: Some(Capabilities { add: None, drop: Some(vec!["ALL".into()]) }),
        seccomp_profile: Some(SeccompProfile {
            type_: "RuntimeDefault".into(),
            localhost_profile: None,
        }),
        ..SecurityContext::default()
    };
    let resources = config.and_then(|config| config.reloader_resources.clone());
    Container {
        name: name.into(),
        resources: Some(resources.unwrap_or_else(default_resources)),
        security_context: Some(security_context),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Container::default()
    }
}

fn default_resources() -> ResourceRequirements {
    let quantities = |pairs: &[(&str, &str)]| {
        Some(
            pairs
                .iter()
                .map(|(name, amount)| ((*name).to_owned(), Quantity((*amount).to_owned())))
                .collect(),
        )
    };
    let (requests, limits) =
        (quantities(&[("cpu", "5m"), ("memory", "16Mi")]), quantities(&[("memory", "256Mi")]));
    ResourceRequirements { requests, limits, claims: None }
}
