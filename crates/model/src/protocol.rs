use strum::{Display, IntoStaticStr};

/// A transport protocol. Each has port numbers of its own.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr,
)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Protocol {
    /// TCP, which Kubernetes assumes when none is given.
    #[default]
    Tcp,
    /// UDP.
    Udp,
    /// SCTP.
    Sctp,
}

impl Protocol {
    /// The protocol of this name, in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Tcp, Self::Udp, Self::Sctp]
            .into_iter()
            .find(|protocol| name.eq_ignore_ascii_case(protocol.as_str()))
    }

    /// The name as Kubernetes writes it.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}
