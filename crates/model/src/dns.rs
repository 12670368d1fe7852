//! The API server's rules for the names of Services and ports.

/// The length of the longest DNS label.
pub const MAX_LABEL_LENGTH: usize = 63;
/// The longest name of a port.
pub const MAX_PORT_NAME_LENGTH: usize = 15;

/// Whether `name` is a DNS label in lower case, as RFC 1123 has it.
pub fn is_label(name: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    (1..=MAX_LABEL_LENGTH).contains(&name.len())
        && name.bytes().all(is_allowed)
        && !name.starts_with('-')
        && !name.ends_with('-')
}

/// Whether `name` may name a container's port. Kubernetes calls this an IANA service name.
pub fn is_port_name(name: &str) -> bool {
    is_label(name)
        && name.len() <= MAX_PORT_NAME_LENGTH
        && name.bytes().any(|byte| byte.is_ascii_lowercase())
        && !name.contains("--")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_name_is_a_short_label_with_a_letter_and_single_hyphens() {
        for (name, label, port) in [
            ("http-2", true, true),
            ("fifteen-letters", true, true),
            ("sixteen-letters2", true, false),
            ("8080", true, false),
            ("a--b", true, false),
            ("", false, false),
            ("-a", false, false),
            ("a-", false, false),
            ("Http", false, false),
            (&"a".repeat(64), false, false),
        ] {
            assert_eq!((is_label(name), is_port_name(name)), (label, port), "{name}");
        }
    }
}
