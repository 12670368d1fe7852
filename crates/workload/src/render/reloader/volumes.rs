//! The volumes through which config travels from its source to the program.

use k8s_openapi::api::core::v1::{
    ConfigMapProjection, ConfigMapVolumeSource, Container, DownwardAPIProjection,
    EmptyDirVolumeSource, KeyToPath, PodSpec, ProjectedVolumeSource, SecretProjection,
    SecretVolumeSource, ServiceAccountTokenProjection, Volume, VolumeMount, VolumeProjection,
};
use portwarden_model::names::{CONFIG_REPORT_ANNOTATION, RELOADER_STATE_MOUNT};

use crate::{
    Config, Input, InputKind,
    render::{
        Context,
        container::{self, field_file, mount},
    },
};

pub(super) const ROOT: &str = "/var/run/portwarden";
/// Where Kubernetes clients look for their credentials.
const ACCOUNT_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The flags and mounts that the init container and the sidecar have in common.
pub(super) fn directories(config: &Config) -> (Vec<String>, Vec<VolumeMount>) {
    let own = ["source", "output", "state"].map(|role| (role, format!("{ROOT}/{role}")));
    let shared = config.reload.as_ref().map(|_| ("operator", RELOADER_STATE_MOUNT.to_owned()));
    let directory = |(role, path)| {
        let read_only = matches!(role, "source" | "operator");
        (format!("--{role}-dir={path}"), mount(&volume_name(role), path, read_only))
    };
    own.into_iter().chain(shared).map(directory).unzip()
}

pub(super) fn add_config(
    context: &mut Context,
    config: &Config,
    source: &Input,
    readers: &[String],
    pod: &mut PodSpec,
) {
    if !config.mount_path.starts_with('/') {
        context.invalid(
            "/spec/config/mountPath",
            "the mount path is not absolute",
            "start it with a slash",
        );
    }
    for name in readers {
        match container::all_mut(pod).find(|container| container.name == *name) {
            Some(reader) => {
                let output = mount(&volume_name("output"), config.mount_path.clone(), true);
                reader.volume_mounts.get_or_insert_default().push(output);
            }
            // The default reader is a listener's container, which is checked with that listener.
            None if config.containers.is_empty() => {}
            None => context.invalid(
                "/spec/config/containers",
                format!("there is no container {name:?}"),
                "remove it",
            ),
        }
    }

    let mut mounted = volume("source");
    let (name, sources) = (source.name.clone(), context.spec.config_sources());
    if source.kind == InputKind::ConfigMap {
        mounted.config_map = Some(ConfigMapVolumeSource { name, ..Default::default() });
    } else if sources.len() > 1 {
        mounted = projected("source", sources.into_iter().map(|source| secret(source.name, None)));
    } else {
        mounted.secret = Some(SecretVolumeSource { secret_name: Some(name), ..Default::default() });
    }
    // A Secret's contents stay off the node's disk, as they do in its own volume.
    let medium = (source.kind == InputKind::Secret).then(|| "Memory".to_owned());
    let empty_dir = Some(EmptyDirVolumeSource { medium, ..Default::default() });
    let scratch =
        ["output", "state"].map(|role| Volume { empty_dir: empty_dir.clone(), ..volume(role) });
    pod.volumes.get_or_insert_default().extend([mounted].into_iter().chain(scratch));
}

pub(super) fn add_sidecar(sidecar: &mut Container, pod: &mut PodSpec) {
    let (args, mounts) =
        (sidecar.args.get_or_insert_default(), sidecar.volume_mounts.get_or_insert_default());
    let api = api_volume();
    mounts.push(mount(&api.name, ACCOUNT_DIRECTORY.into(), true));
    args.push(format!("--noted-file={ACCOUNT_DIRECTORY}/noted-report"));
    pod.volumes.get_or_insert_default().push(api);
}

/// The sidecar's own credentials, so that it works in a pod that mounts none, and the operator's answer to its report.
fn api_volume() -> Volume {
    let token = ServiceAccountTokenProjection { path: "token".into(), ..Default::default() };
    let certificate =
        KeyToPath { key: "ca.crt".into(), path: "ca.crt".into(), ..Default::default() };
    let authority = ConfigMapProjection {
        name: "kube-root-ca.crt".into(),
        items: Some(vec![certificate]),
        optional: None,
    };
    let fields = vec![
        field_file("namespace", "metadata.namespace"),
        field_file("noted-report", &format!("metadata.annotations['{CONFIG_REPORT_ANNOTATION}']")),
    ];
    let sources = [
        VolumeProjection { service_account_token: Some(token), ..Default::default() },
        VolumeProjection { config_map: Some(authority), ..Default::default() },
        VolumeProjection {
            downward_api: Some(DownwardAPIProjection { items: Some(fields) }),
            ..Default::default()
        },
    ];
    projected("api", sources)
}

pub(super) fn projected(role: &str, sources: impl IntoIterator<Item = VolumeProjection>) -> Volume {
    let sources = Some(sources.into_iter().collect());
    Volume {
        projected: Some(ProjectedVolumeSource { sources, ..Default::default() }),
        ..volume(role)
    }
}

pub(super) fn secret(name: String, optional: Option<bool>) -> VolumeProjection {
    let secret = Some(SecretProjection { name, optional, items: None });
    VolumeProjection { secret, ..VolumeProjection::default() }
}

pub(super) fn volume_name(role: &str) -> String {
    format!("portwarden-{role}")
}

fn volume(role: &str) -> Volume {
    Volume { name: volume_name(role), ..Volume::default() }
}
