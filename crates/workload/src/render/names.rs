//! The API server's rules for the names that we derive.

use portwarden_model::dns::{MAX_LABEL_LENGTH, is_label};

use super::Context;
use crate::Mode;

/// A pod's `controller-revision-hash` label holds the StatefulSet's name and 11 more characters.
const MAX_STATEFUL_SET_NAME_LENGTH: usize = 52;

pub(super) fn check_workload_name(context: &mut Context) {
    let limit = if context.spec.mode == Mode::StatefulSet {
        MAX_STATEFUL_SET_NAME_LENGTH
    } else {
        MAX_LABEL_LENGTH
    };
    if !is_label(&context.name) || context.name.len() > limit {
        context.invalid(
            "/metadata/name",
            format!("{:?} cannot name the pods of a {}", context.name, context.spec.mode.kind()),
            format!("use at most {limit} lower-case letters, digits and hyphens"),
        );
    }
}

pub(super) fn is_service_name(name: &str) -> bool {
    is_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase())
}
