//! Host templates: text with `{placeholders}`. Nothing in them is ever run.

use std::net::IpAddr;

use portwarden_model::dns::is_label;

const MAX_HOST_LENGTH: usize = 253;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placeholder {
    Ordinal,
    Pod,
    Namespace,
    Node,
    NodeAddress,
    NodeAddressHash,
}

pub(crate) const PLACEHOLDERS: [(&str, Placeholder); 6] = [
    ("{ordinal}", Placeholder::Ordinal),
    ("{pod}", Placeholder::Pod),
    ("{namespace}", Placeholder::Namespace),
    ("{node}", Placeholder::Node),
    ("{nodeAddress}", Placeholder::NodeAddress),
    ("{nodeAddressHash}", Placeholder::NodeAddressHash),
];

impl Placeholder {
    pub fn depends_on_node(self) -> bool {
        matches!(self, Self::Node | Self::NodeAddress | Self::NodeAddressHash)
    }
}

pub(crate) fn placeholders(template: &str) -> impl Iterator<Item = Placeholder> {
    PLACEHOLDERS.into_iter().filter(|(text, _)| template.contains(text)).map(|(_, name)| name)
}

/// Asks for the value of each placeholder that occurs. Other braces stay, and then make no valid host.
pub(crate) fn fill<E>(
    template: &str,
    value: impl Fn(Placeholder) -> Result<String, E>,
) -> Result<String, E> {
    let mut used = PLACEHOLDERS.into_iter().filter(|(text, _)| template.contains(text));
    used.try_fold(template.to_owned(), |filled, (text, name)| {
        Ok(filled.replace(text, &value(name)?))
    })
}

/// `text` as it stands before `:PORT`, if it is an IP address or a DNS name.
pub(crate) fn as_host(text: &str) -> Option<String> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    if let Ok(IpAddr::V6(_)) = bare.parse() {
        return Some(format!("[{bare}]"));
    }
    let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
    (name.len() <= MAX_HOST_LENGTH && name.split('.').all(is_label)).then(|| text.to_owned())
}
