//! The containers and volumes that put `spec.config` in place and keep it current.

mod arguments;
mod state_secret;
mod volumes;
mod watched;

use k8s_openapi::api::core::v1::{Container, PodSpec};

pub use self::{
    state_secret::{state_secret_name, state_secrets},
    watched::Followed,
};
use super::{
    Context, Resolved,
    container::{self, POD_FIELD, field_variable, key_variable},
    listener::{RELOAD_FIELD, container_of},
    own::{self, CONFIG_WRITER, RELOADER},
};
use crate::{Config, Input, Listener, Login, Probe, Probes, WorkloadSpec};

/// The name of the reloader's listener.
pub const RELOADER_LISTENER: &str = "reloader-http";
/// Its address, unless `config.reloaderAddress` gives one.
pub const RELOADER_ADDRESS: &str = ":8435";

/// The one listener that the user does not write.
pub(super) fn listener(spec: &WorkloadSpec) -> Option<Resolved> {
    let config = spec.config.as_ref().filter(|config| config.reload.is_some())?;
    let health = |period| {
        Some(Probe {
            path: Some("/health".into()),
            period_seconds: Some(period),
            ..Probe::default()
        })
    };
    let listener = Listener {
        name: RELOADER_LISTENER.into(),
        container: Some(RELOADER.into()),
        address: Some(config.reloader_address.as_deref().unwrap_or(RELOADER_ADDRESS).into()),
        probes: Some(Probes { startup: None, readiness: health(5), liveness: health(30) }),
        ..Listener::default()
    };
    let address_field = if config.reloader_address.is_some() {
        "/spec/config/reloaderAddress"
    } else {
        RELOAD_FIELD
    };
    let (field, address_field) = (RELOAD_FIELD.into(), address_field.into());
    Some(Resolved { spec: listener, address: None, field, address_field })
}

pub(super) fn add_to(context: &mut Context, pod: &mut PodSpec) {
    if let Some(container) = container::all(pod).find(|container| own::is_own(container)) {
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
    let readers = readers(context, config);
    let user = user_of(pod, readers.first());
    volumes::add_config(context, config, &source, &readers, pod);

    let mut init = reloader_container(CONFIG_WRITER, config, user);
    init.args.get_or_insert_default().push("--once".into());
    if let Some(reload) = &config.reload
        && let Some(mut sidecar) = sidecar(context, config, user, pod)
    {
        watched::add(reload, &readers, &mut [&mut init, &mut sidecar], pod);
        let additions = context.spec.lowering.reloader.clone();
        sidecar.args.get_or_insert_default().extend(additions.args);
        sidecar.env.get_or_insert_default().extend(additions.env);
        let mounts = sidecar.volume_mounts.get_or_insert_default();
        for mount in additions.volume_mounts {
            // It brings its own token, where a patch of another operator's sidecar may mount one.
            if mounts.iter().all(|own| own.mount_path != mount.mount_path) {
                mounts.push(mount);
            }
        }
        sidecar.security_context = additions.security_context.or(sidecar.security_context);
        pod.containers.push(sidecar);
        state_secret::add_volume(&context.name, pod);
    }
    // First, so that the user's own init containers see the files.
    pod.init_containers.get_or_insert_default().insert(0, init);
}

fn sidecar(
    context: &mut Context,
    config: &Config,
    user: Option<i64>,
    pod: &mut PodSpec,
) -> Option<Container> {
    let reload = config.reload.as_ref()?;
    let arguments = arguments::for_sidecar(context, reload)?;
    if reload.signal.is_some() {
        share_processes(context, pod, user);
    }
    let mut sidecar = reloader_container(RELOADER, config, user);
    sidecar.args.get_or_insert_default().extend(arguments);
    let identity = [
        ("POD_NAME", "metadata.name"),
        ("POD_NAMESPACE", "metadata.namespace"),
        ("POD_UID", "metadata.uid"),
    ];
    let identity = identity.map(|(name, field)| field_variable(name, field));
    let login = reload.login.iter().flat_map(Login::keys);
    let login = login
        .map(|(name, source)| key_variable(name, Input::secret(&source.name), &source.key, false));
    sidecar.env = Some(identity.into_iter().chain(login).collect());
    volumes::add_sidecar(&mut sidecar, pod);
    Some(sidecar)
}

/// The names of the containers that see the config. The first is the program that reloads.
fn readers(context: &Context, config: &Config) -> Vec<String> {
    if !config.containers.is_empty() {
        return config.containers.clone();
    }
    let name = config.reload.as_ref().and_then(|reload| reload.listener.as_ref());
    vec![container_of(
        context,
        context.listeners.iter().find(|listener| Some(&listener.spec.name) == name),
    )]
}

fn user_of(pod: &PodSpec, container: Option<&String>) -> Option<i64> {
    let container = container::all(pod).find(|candidate| Some(&candidate.name) == container);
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

fn reloader_container(name: &str, config: &Config, program_user: Option<i64>) -> Container {
    let signals = config.reload.as_ref().is_some_and(|reload| reload.signal.is_some());
    let (args, mounts) = volumes::directories(config);
    Container {
        args: Some(["reloader".to_owned()].into_iter().chain(args).collect()),
        volume_mounts: Some(mounts),
        ..own::container(name, program_user, signals)
    }
}
