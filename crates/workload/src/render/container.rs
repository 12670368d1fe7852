//! A pod's containers, as the steps that complete them see them.

use k8s_openapi::api::core::v1::{
    Container, DownwardAPIVolumeFile, EnvVar, EnvVarSource, ObjectFieldSelector, PodSpec,
    SecretKeySelector, VolumeMount,
};

use super::object::Origins;

pub(super) const POD_FIELD: &str = "/spec/template/spec";

/// A container being completed.
pub(super) struct Slot<'a> {
    pub container: &'a mut Container,
    /// Its place in the rendered controller.
    pub pointer: String,
    /// Its place in the `Workload`.
    pub field: String,
    pub origins: &'a mut Origins,
}

/// The init containers, then the others.
pub(super) fn all(pod: &PodSpec) -> impl Iterator<Item = &Container> {
    pod.init_containers.iter().flatten().chain(&pod.containers)
}

pub(super) fn all_mut(pod: &mut PodSpec) -> impl Iterator<Item = &mut Container> {
    pod.init_containers.iter_mut().flatten().chain(&mut pod.containers)
}

/// A variable that holds one of the pod's own fields, such as `status.podIP`.
pub fn field_variable(name: &str, field_path: &str) -> EnvVar {
    let source = EnvVarSource { field_ref: Some(pod_field(field_path)), ..EnvVarSource::default() };
    EnvVar { name: name.into(), value: None, value_from: Some(source) }
}

/// A variable that holds a key of a Secret.
pub fn secret_variable(name: &str, secret: &str, key: &str) -> EnvVar {
    let key = SecretKeySelector { name: secret.to_owned(), key: key.to_owned(), optional: None };
    let source = EnvVarSource { secret_key_ref: Some(key), ..EnvVarSource::default() };
    EnvVar { name: name.to_owned(), value: None, value_from: Some(source) }
}

/// A file of a downward API volume that holds one of the pod's own fields.
pub(super) fn field_file(path: &str, field_path: &str) -> DownwardAPIVolumeFile {
    let field_ref = Some(pod_field(field_path));
    DownwardAPIVolumeFile { path: path.into(), field_ref, ..DownwardAPIVolumeFile::default() }
}

fn pod_field(path: &str) -> ObjectFieldSelector {
    ObjectFieldSelector { api_version: Some("v1".into()), field_path: path.into() }
}

pub(super) fn mount(name: &str, mount_path: String, read_only: bool) -> VolumeMount {
    VolumeMount {
        name: name.into(),
        mount_path,
        read_only: read_only.then_some(true),
        ..VolumeMount::default()
    }
}
