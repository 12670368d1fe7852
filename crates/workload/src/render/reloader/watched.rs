//! The volumes in `reload.watchVolumes`.
//!
//! Only the kubelet can write a Secret's or ConfigMap's volume. So that a change to one can be rolled back, the
//! program is given a copy in its place, which the reloader fills.

use k8s_openapi::api::core::v1::{Container, EmptyDirVolumeSource, PodSpec, Volume};

use super::volumes::{ROOT, volume_name};
use crate::{
    Input, InputKind, Projection, Reload,
    render::container::{self, mount},
};

/// What a pod's reloader writes for its program.
pub struct Followed<'a> {
    /// Where the config comes from.
    pub config: Vec<Projection<'a>>,
    /// Where each copied volume does, by the volume's name.
    pub volumes: Vec<(String, Vec<Projection<'a>>)>,
}

impl<'a> Followed<'a> {
    /// Reads it back from a rendered pod.
    pub fn of(pod: &'a PodSpec) -> Self {
        let mounts = pod.containers.iter().flat_map(|container| &container.volume_mounts).flatten();
        let copied = mounts.filter_map(|mount| mount.mount_path.strip_prefix(&copy_path("")));
        let sources = |name: &str| find(pod, name).and_then(projections).unwrap_or_default();
        Self {
            config: sources(&volume_name("source")),
            volumes: copied.map(|name| (name.to_owned(), sources(name))).collect(),
        }
    }

    /// All of its Secrets and ConfigMaps.
    pub fn inputs(&self) -> impl Iterator<Item = &Input> {
        let volumes = self.volumes.iter().flat_map(|(_, sources)| sources);
        self.config.iter().chain(volumes).map(|source| &source.input)
    }
}

/// Gives the reloader's two containers the volumes, and the `readers` their copies.
pub(super) fn add(
    reload: &Reload,
    readers: &[String],
    own: &mut [&mut Container],
    pod: &mut PodSpec,
) {
    for (index, name) in reload.watch_volumes.iter().enumerate() {
        let path = format!("{ROOT}/watched/{name}");
        let mut mounts = vec![mount(name, path.clone(), true)];
        let copy = volume_name(&format!("copy-{index}"));
        let flag = if replace_by_copy(name, &copy, readers, pod) {
            mounts.push(mount(&copy, copy_path(name), false));
            format!("--copy-dir={path}={}", copy_path(name))
        } else {
            format!("--watch-dir={path}")
        };
        for container in own.iter_mut() {
            container.args.get_or_insert_default().push(flag.clone());
            container.volume_mounts.get_or_insert_default().extend(mounts.clone());
        }
    }
}

/// Returns whether the volume can be copied and a reader mounts it.
fn replace_by_copy(name: &str, copy: &str, readers: &[String], pod: &mut PodSpec) -> bool {
    let volume = find(pod, name).filter(|volume| is_readable_by_all(volume));
    let Some(sources) = volume.and_then(projections) else { return false };
    let has_secret = sources.iter().any(|source| source.input.kind == InputKind::Secret);
    let readers = container::all_mut(pod).filter(|container| readers.contains(&container.name));
    let mounts = readers.flat_map(|reader| &mut reader.volume_mounts).flatten();
    let mut is_read = false;
    for mount in mounts.filter(|mount| mount.name == name) {
        copy.clone_into(&mut mount.name);
        is_read = true;
    }
    if !is_read {
        return false;
    }
    let volumes = pod.volumes.get_or_insert_default();
    let empty_dir = Some(EmptyDirVolumeSource::default());
    volumes.push(Volume { name: copy.to_owned(), empty_dir, ..Volume::default() });
    if has_secret {
        // A Secret's contents stay off the node's disk, as they do in its own volume.
        let state = volume_name("state");
        let holders = volumes.iter_mut().filter(|volume| [copy, &state].contains(&&*volume.name));
        for empty_dir in holders.filter_map(|volume| volume.empty_dir.as_mut()) {
            empty_dir.medium = Some("Memory".to_owned());
        }
    }
    true
}

fn copy_path(name: &str) -> String {
    format!("{ROOT}/copies/{name}")
}

fn find<'a>(pod: &'a PodSpec, name: &str) -> Option<&'a Volume> {
    pod.volumes.iter().flatten().find(|volume| volume.name == name)
}

/// A copy belongs to the reloader's user, so it cannot replace files whose owner matters.
fn is_readable_by_all(volume: &Volume) -> bool {
    const READ_BY_OTHERS: i32 = 0o004;
    let default = (volume.secret.as_ref().and_then(|source| source.default_mode))
        .or(volume.config_map.as_ref().and_then(|source| source.default_mode))
        .or(volume.projected.as_ref().and_then(|source| source.default_mode));
    let items = projections(volume).into_iter().flatten().flat_map(|source| source.items);
    items.filter_map(|item| item.mode).chain(default).all(|mode| mode & READ_BY_OTHERS != 0)
}

/// `None` if the volume holds anything but Secrets and ConfigMaps.
fn projections(volume: &Volume) -> Option<Vec<Projection<'_>>> {
    let count =
        volume.projected.as_ref().map_or(1, |volume| volume.sources.iter().flatten().count());
    let mut all = Projection::all(volume);
    all.retain(|projection| !projection.input.name.is_empty());
    (all.len() == count).then_some(all)
}
