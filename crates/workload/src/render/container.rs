//! A pod's containers, as the steps that complete them see them.

use k8s_openapi::api::core::v1::{
    ConfigMapKeySelector, Container, DownwardAPIVolumeFile, EnvVar, EnvVarSource,
    ObjectFieldSelector, PodSpec, SecretKeySelector, VolumeMount,
};

use super::object::Origins;
use crate::{Input, InputKind};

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

/// A variable that holds a key of a Secret or ConfigMap.
pub fn key_variable(variable: &str, input: Input, key: &str, optional: bool) -> EnvVar {
    let (name, key, optional) = (input.name, key.to_owned(), optional.then_some(true));
    let mut source = EnvVarSource::default();
    if input.kind == InputKind::Secret {
        source.secret_key_ref = Some(SecretKeySelector { name, key, optional });
    } else {
        source.config_map_key_ref = Some(ConfigMapKeySelector { name, key, optional });
    }
    EnvVar { name: variable.to_owned(), value: None, value_from: Some(source) }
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
