//! How a pod learns its advertised addresses before its program starts.
//!
//! The operator annotates the pod. A first init container waits until the kubelet has seen that, and the variables of
//! every later container are read from the annotations.

use k8s_openapi::api::core::v1::{DownwardAPIVolumeSource, EnvVar, PodSpec, Volume};
use kube::api::ObjectMeta;

use super::{
    Context, Resolved,
    container::{field_file, field_variable, mount},
    own::{self, WAITER},
};
use crate::exposure::{ADVERTISED_PREFIX, REVISION_ANNOTATION, advertised_annotations};

pub(super) const SUFFIXES: [&str; 2] = ["ADVERTISED_HOST", "ADVERTISED_PORT"];
const DIRECTORY: &str = "/var/run/portwarden/addresses";

fn is_advertised(listener: &Resolved) -> bool {
    listener.spec.advertise.is_some() && listener.address.is_some()
}

fn field_paths(listener: &Resolved) -> [String; 2] {
    advertised_annotations(&listener.spec.name).map(|key| format!("metadata.annotations['{key}']"))
}

pub(super) fn variables(listener: &Resolved) -> Vec<EnvVar> {
    let parts = SUFFIXES.into_iter().zip(field_paths(listener)).filter(|_| is_advertised(listener));
    parts.map(|(suffix, path)| field_variable(&listener.variable(suffix), &path)).collect()
}

pub(super) fn add_to(context: &mut Context, pod: &mut PodSpec, metadata: &mut ObjectMeta) {
    let advertised: Vec<_> =
        context.listeners.iter().filter(|listener| is_advertised(listener)).collect();
    if advertised.is_empty() {
        return;
    }
    check_names(context, &advertised);
    let annotations = metadata.annotations.get_or_insert_default();
    if let Some(key) = annotations.keys().find(|key| key.starts_with(ADVERTISED_PREFIX)) {
        let message = format!("the annotation {key} is the operator's");
        context.invalid(
            "/spec/template/metadata/annotations",
            message,
            "set the listener's advertise",
        );
    }
    let revision = context.workload.status.as_ref().and_then(|status| status.address_revision);
    annotations.insert(REVISION_ANNOTATION.to_owned(), revision.unwrap_or_default().to_string());

    // Host and port arrive together, so one file for each listener is enough.
    let file = |listener: &&Resolved| field_file(&listener.spec.name, &field_paths(listener)[0]);
    let items = Some(advertised.iter().map(file).collect());
    pod.volumes.get_or_insert_default().push(Volume {
        name: WAITER.into(),
        downward_api: Some(DownwardAPIVolumeSource { items, ..Default::default() }),
        ..Volume::default()
    });

    let user = pod.security_context.as_ref().and_then(|security| security.run_as_user);
    let mut waiter = own::container(WAITER, user, false);
    let files = advertised.iter().map(|listener| format!("{DIRECTORY}/{}", listener.spec.name));
    waiter.args = Some(["await-addresses".to_owned()].into_iter().chain(files).collect());
    waiter.volume_mounts = Some(vec![mount(WAITER, DIRECTORY.into(), true)]);
    pod.init_containers.get_or_insert_default().insert(0, waiter);
}

fn check_names(context: &mut Context, advertised: &[&Resolved]) {
    for listener in advertised {
        let variable = listener.variable(SUFFIXES[0]);
        if let Some(other) =
            context.listeners.iter().find(|other| other.variable("HOST") == variable)
        {
            let (one, another) = (&listener.spec.name, &other.spec.name);
            let message = format!("listeners {one} and {another} would both set {variable}");
            context.invalid(format!("{}/name", other.field), message, "rename one");
        }
    }
}
