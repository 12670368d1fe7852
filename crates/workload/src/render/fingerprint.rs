//! A hash of what pods read only at start. It is part of the pod template, so a change rolls them.

use std::collections::BTreeMap;

use super::{Context, container, object::hash};
use crate::{
    Contents, Fault, Input, InputKind,
    inputs::{Read, reads},
};

pub(super) fn of_start_only_inputs(context: &mut Context) -> Option<String> {
    check_followed_volumes(context);
    let mut values = BTreeMap::new();
    for read in reads(context.spec) {
        let Some(contents) = look_up(context, &read).filter(|_| read.only_at_start) else {
            continue;
        };
        let Some(salt) = salt(context, &read.input, contents) else { continue };
        let wanted = contents
            .data
            .iter()
            .filter(|(key, _)| read.keys.is_empty() || read.keys.contains(&key.as_str()));
        values.extend(wanted.map(|(key, value)| (format!("{}/{key}/{salt}", read.input), value)));
    }
    (!values.is_empty())
        .then(|| hash(values.iter().flat_map(|(name, value)| [name.as_bytes(), value])))
}

/// Whoever may read pods could test guesses against a bare hash of a password, but does not know the Secret's UID.
/// `None` for a Secret that is not hashed.
fn salt<'a>(context: &mut Context, input: &Input, contents: &'a Contents) -> Option<&'a str> {
    if input.kind == InputKind::ConfigMap {
        return Some("");
    }
    if context.spec.lowering.versioned_secret.as_ref() == Some(&input.name) {
        return None;
    }
    let salt = contents.uid.as_deref().filter(|uid| !uid.is_empty());
    if salt.is_none() {
        context.note(format!(
            "{input} has no UID to salt its hash, so a change to it does not roll the pods; \
             set PORTWARDEN_SALT, or use --cluster"
        ));
    }
    salt
}

/// A missing input is a fault, or its loss would replace running pods with ones that cannot start.
fn look_up<'a>(context: &mut Context<'a>, read: &Read) -> Option<&'a Contents> {
    let input = &read.input;
    let Some(contents) = context.observed.inputs.get(input) else {
        if read.only_at_start {
            context.note(format!(
                "{input} could not be looked up, so a change to it does not roll the pods"
            ));
        }
        return None;
    };
    let missing = match contents {
        None => Some(input.to_string()),
        Some(contents) => read
            .keys
            .iter()
            .find(|key| !contents.data.contains_key(**key))
            .map(|key| format!("key {key} of {input}")),
    };
    if let Some(missing) = missing.filter(|_| !read.optional) {
        context.faults.push(Fault::missing(&read.field, missing));
    }
    contents.as_ref()
}

fn check_followed_volumes(context: &mut Context) {
    let Some(pod) = &context.spec.template.spec else { return };
    for name in context.spec.followed_volumes() {
        let field = if context.spec.live_volumes.contains(name) {
            "liveVolumes"
        } else {
            "config/reload/watchVolumes"
        };
        let field = format!("/spec/{field}");
        let mut mounts =
            container::all(pod).flat_map(|container| container.volume_mounts.iter().flatten());
        if !pod.volumes.iter().flatten().any(|volume| volume.name == *name) {
            context.invalid(
                field,
                format!("the template has no volume {name:?}"),
                "name one of its volumes",
            );
        } else if mounts.any(|mount| {
            mount.name == *name && (mount.sub_path.is_some() || mount.sub_path_expr.is_some())
        }) {
            let message =
                format!("volume {name} is mounted by subPath, which the kubelet never refreshes");
            context.invalid(field, message, "mount the whole volume, or take it off this list");
        }
    }
}
