/// Why a text is no listen address. It never repeats the text, which may come from a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum AddressError {
    /// `random`
    #[error("it has no port; write HOST:PORT or :PORT")]
    MissingPort,
    /// `127.0.0.1:metrics`
    #[error("the port is not a number")]
    PortNotANumber,
    /// `127.0.0.1:77777`; holds the number unless it overflows.
    #[error("the port is not between 1 and 65535")]
    PortOutOfRange(Option<i64>),
    /// `fe80::1:9000`
    #[error("an IPv6 address needs brackets, as in [::1]:9000")]
    UnbracketedIpv6,
    /// `[::1:9000`
    #[error("its brackets do not enclose the host")]
    UnbalancedBrackets,
    /// `127.0.0.256:9000`
    #[error("the host is not a valid IP address")]
    InvalidIp,
    /// `my host:9000`
    #[error("the host is neither an IP address nor a name")]
    InvalidHost,
    /// `random:9000`, where names are not allowed.
    #[error(
        "the host is a name; write an IP address, localhost, $(POD_IP), or nothing for every address"
    )]
    HostIsAName,
}
