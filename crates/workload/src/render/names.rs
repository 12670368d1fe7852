//! The API server's rules for the names that we derive.

use super::Context;
use crate::Mode;

const MAX_LABEL_LENGTH: usize = 63;
/// A pod's `controller-revision-hash` label holds the StatefulSet's name and 11 more characters.
const MAX_STATEFUL_SET_NAME_LENGTH: usize = 52;
const MAX_PORT_NAME_LENGTH: usize = 15;

pub(super) fn check_workload_name(context: &mut Context) {
    let limit = if context.spec.mode == Mode::StatefulSet {
        MAX_STATEFUL_SET_NAME_LENGTH
    } else {
        MAX_LABEL_LENGTH
    };
    if !is_label(&context.name, limit) {
        context.invalid(
            "/metadata/name",
            format!("{:?} cannot name the pods of a {}", context.name, context.spec.mode.kind()),
            format!("use at most {limit} lower-case letters, digits and hyphens"),
        );
    }
}

pub(super) fn is_service_name(name: &str) -> bool {
    is_label(name, MAX_LABEL_LENGTH) && name.starts_with(|c: char| c.is_ascii_lowercase())
}

pub(super) fn is_port_name(name: &str) -> bool {
    is_label(name, MAX_PORT_NAME_LENGTH)
        && !name.contains("--")
        && name.contains(|c: char| c.is_ascii_lowercase())
}

fn is_label(name: &str, limit: usize) -> bool {
    (1..=limit).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
        && !name.starts_with('-')
        && !name.ends_with('-')
}
