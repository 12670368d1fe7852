//! The short hashes in annotations and status.

/// Sixteen hexadecimal digits.
pub(super) fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    format!("{:016x}", portwarden_model::hash::of_parts(parts))
}
