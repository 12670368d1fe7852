//! One socket of a program.

use portwarden_model::ListenAddress;
use portwarden_workload::{Transport, variable_name};

#[derive(Clone)]
pub struct Port {
    pub name: String,
    /// Its name in the Service.
    pub service_name: String,
    /// The container that listens, unless the program does.
    pub sidecar: Option<&'static str>,
    pub protocol: Transport,
    /// As written; the renderer says what is wrong with it.
    pub address: String,
    /// The field that decided the address.
    pub field: String,
    /// The number in the spec's own field, or the default. Upstream declares this one, whatever `extraArgs` say.
    pub declared: String,
    /// Whether the user wrote that number.
    pub is_written: bool,
    pub proxy_protocol: bool,
}

impl Port {
    /// A TCP port of the program on every address, whose number is written at `field`.
    pub fn new(name: &str, number: &str, field: String) -> Self {
        Self {
            name: name.to_owned(),
            service_name: name.to_owned(),
            sidecar: None,
            protocol: Transport::Tcp,
            address: format!(":{number}"),
            field,
            declared: number.to_owned(),
            is_written: true,
            proxy_protocol: false,
        }
    }

    pub fn parsed(&self) -> Option<ListenAddress> {
        self.address.parse().ok()
    }

    /// The number that the program binds; 0 if the address is refused.
    pub fn number(&self) -> u16 {
        self.parsed().map_or(0, |address| address.port().get())
    }

    pub fn is_loopback(&self) -> bool {
        self.parsed().is_some_and(|address| address.host().is_loopback())
    }

    pub fn variable(&self) -> String {
        format!("$({})", variable_name(&self.name, "ADDRESS"))
    }
}
