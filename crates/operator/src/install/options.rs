//! What an installation may choose.

use std::collections::BTreeMap;

use clap::ValueEnum;
use portwarden_agent::{NodeLabel, SettingError, Settings};
use portwarden_model::{ListenAddress, quantity_value};
use portwarden_product::Table;

use crate::{
    Part,
    args::{
        DEFAULT_IMAGE, DEFAULT_METRICS_ADDRESS, DEFAULT_NAMESPACE, DEFAULT_WEBHOOK_ADDRESS,
        namespace_name,
    },
    names::{AGENT, NETWORK_AGENT},
};

pub(super) const MEMORY_REQUEST: &str = "64Mi";

/// What an installation may choose.
#[derive(Clone, Debug, clap::Args)]
#[group(skip)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent flags")]
pub struct Options {
    /// The image of the operator, the reloader and the agent
    #[arg(long, default_value = DEFAULT_IMAGE, value_parser = image_part)]
    image: String,

    /// A registry to put before the image's name
    #[arg(long, value_name = "HOST[/PATH]", value_parser = image_part)]
    registry: Option<String>,

    /// A digest to pin the image to
    #[arg(long, value_name = "sha256:HEX", value_parser = digest)]
    digest: Option<String>,

    /// A Secret with which to pull the image, in the operator's namespace and in those of its reloaders and agents; may be repeated
    #[arg(long, value_name = "NAME")]
    pub(super) pull_secret: Vec<String>,

    /// The operator's namespace
    #[arg(long, short, default_value = DEFAULT_NAMESPACE, value_parser = namespace_name)]
    pub(super) namespace: String,

    /// Print no Namespace: applying one would remove the labels that an earlier `kubectl apply` gave it
    #[arg(long)]
    pub(super) existing_namespace: bool,

    /// Act only in these namespaces, which must exist; ports held in others still count
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACE", value_parser = namespace_name)]
    pub(super) watch_namespaces: Vec<String>,

    /// Add parts to the default ones: rollouts, workloads and webhook
    #[arg(long, value_delimiter = ',', value_name = "PART")]
    with: Vec<Part>,

    /// Leave parts out
    #[arg(long, value_delimiter = ',', value_name = "PART")]
    without: Vec<Part>,

    /// A default of the part that reads it, such as `VM_METRICS_VERSION=v1.150.0`; may be repeated
    #[arg(long, value_name = "VM_NAME=VALUE", value_parser = vm_variable)]
    pub(super) vm_env: Vec<(String, String)>,

    /// Run the agent only on nodes with any of these labels; may be repeated
    #[arg(long, value_delimiter = ',', value_name = "KEY[=VALUE]")]
    pub(super) agent_node_label: Vec<NodeLabel>,

    /// A key of the agents' ConfigMap, such as `METRICS_BIND_ADDRESS=127.0.0.1:8085`; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    agent_setting: Vec<(String, String)>,

    /// Run the network agent only on nodes with any of these labels; may be repeated
    #[arg(long, value_delimiter = ',', value_name = "KEY[=VALUE]")]
    pub(super) network_node_label: Vec<NodeLabel>,

    /// A key of the network agents' ConfigMap, such as `CONTACT_SECONDS=90`; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_and_value)]
    network_setting: Vec<(String, String)>,

    /// The number of operator pods
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    pub(super) replicas: u8,

    /// The memory limit of each operator pod
    #[arg(long, default_value = "512Mi", value_name = "QUANTITY", value_parser = memory_limit)]
    pub(super) memory_limit: String,

    /// Run on the host network, for clusters whose API server cannot reach pods
    #[arg(long)]
    pub(super) host_network: bool,

    /// Have cert-manager issue the webhook's certificate
    #[arg(long)]
    pub(super) cert_manager: bool,

    /// Have the webhook name no object in another namespace, even to those who may read it
    #[arg(long)]
    pub(super) hide_other_namespaces: bool,

    /// Where the operator serves /healthz, /readyz and /metrics
    #[arg(long, value_name = ":PORT", default_value = DEFAULT_METRICS_ADDRESS, value_parser = dialled_address)]
    pub(super) metrics_address: ListenAddress,

    /// Where the operator serves the webhook
    #[arg(long, value_name = ":PORT", default_value = DEFAULT_WEBHOOK_ADDRESS, value_parser = dialled_address)]
    pub(super) webhook_address: ListenAddress,
}

/// Options that contradict each other.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum OptionsError {
    /// Every part is left out.
    #[error("--without leaves no part to install")]
    NoPart,
    /// A part is both added and left out.
    #[error("--with and --without name the same part")]
    WithAndWithout,
    /// Two listeners have one port.
    #[error("--metrics-address and --webhook-address have the same port")]
    SamePort,
    /// The image is pinned twice.
    #[error("--image has a digest already; leave out --digest")]
    TwoDigests,
    /// The operator would share the agents' privileged namespace.
    #[error("the namespace {0} is for the agents alone")]
    AgentsNamespace(String),
    /// An option would have no effect.
    #[error("--agent-node-label and --agent-setting need --with=agent")]
    NoAgent,
    /// It is the agent that sees the sockets.
    #[error("the part pod-sockets needs the agent: write --with=agent,pod-sockets")]
    SocketsWithoutAgent,
    /// The agents could not run so.
    #[error("invalid --agent-setting")]
    AgentSetting(#[source] SettingError),
    /// An option would have no effect.
    #[error("--network-node-label and --network-setting need --with=node-network")]
    NoNetworkAgent,
    /// The network agents could not run so.
    #[error("invalid --network-setting")]
    NetworkSetting(#[source] SettingError),
}

impl Options {
    pub(super) fn validate(&self) -> Result<(), OptionsError> {
        if self.parts().is_empty() {
            Err(OptionsError::NoPart)
        } else if self.with.iter().any(|part| self.without.contains(part)) {
            Err(OptionsError::WithAndWithout)
        } else if self.has(Part::Webhook)
            && self.metrics_address.port() == self.webhook_address.port()
        {
            Err(OptionsError::SamePort)
        } else if self.digest.is_some() && self.image.contains('@') {
            Err(OptionsError::TwoDigests)
        } else {
            self.validate_agent().and_then(|()| self.validate_network_agent())
        }
    }

    fn validate_agent(&self) -> Result<(), OptionsError> {
        let is_configured = !self.agent_node_label.is_empty() || !self.agent_setting.is_empty();
        if [AGENT, NETWORK_AGENT].contains(&&*self.namespace) {
            Err(OptionsError::AgentsNamespace(self.namespace.clone()))
        } else if is_configured && !self.has(Part::Agent) {
            Err(OptionsError::NoAgent)
        } else if self.has(Part::PodSockets) && !self.has(Part::Agent) {
            Err(OptionsError::SocketsWithoutAgent)
        } else {
            Settings::from_keys(&self.agent_settings())
                .map(drop)
                .map_err(OptionsError::AgentSetting)
        }
    }

    fn validate_network_agent(&self) -> Result<(), OptionsError> {
        let is_configured = !self.network_node_label.is_empty() || !self.network_setting.is_empty();
        if is_configured && !self.has(Part::NodeNetwork) {
            return Err(OptionsError::NoNetworkAgent);
        }
        let settings = portwarden_network::Settings::from_keys(&self.network_settings());
        settings.map(drop).map_err(OptionsError::NetworkSetting)
    }

    pub(super) fn network_settings(&self) -> BTreeMap<String, String> {
        self.network_setting.iter().cloned().collect()
    }

    pub(super) fn agent_settings(&self) -> BTreeMap<String, String> {
        self.agent_setting.iter().cloned().collect()
    }

    pub(super) fn parts(&self) -> Vec<Part> {
        Part::value_variants().iter().copied().filter(|part| self.has(*part)).collect()
    }

    pub(super) fn has(&self, part: Part) -> bool {
        (part.is_default() || self.with.contains(&part)) && !self.without.contains(&part)
    }

    pub(super) fn products(
        &self,
    ) -> impl Iterator<Item = (&'static Table, &'static portwarden_product::Part)> {
        self.parts().into_iter().filter_map(Part::product)
    }

    pub(super) fn image(&self) -> String {
        let registry =
            self.registry.as_ref().map(|registry| format!("{}/", registry.trim_end_matches('/')));
        let digest = self.digest.as_ref().map(|digest| format!("@{digest}"));
        [registry.unwrap_or_default(), self.image.clone(), digest.unwrap_or_default()].concat()
    }
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn vm_variable(text: &str) -> Result<(String, String), &'static str> {
    let variable = key_and_value(text).ok().filter(|(name, _)| name.starts_with("VM_"));
    variable.ok_or("write VM_NAME=VALUE")
}

fn digest(text: &str) -> Result<String, &'static str> {
    let is_hash = |hex: &&str| {
        hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    text.strip_prefix("sha256:")
        .filter(is_hash)
        .map(|_| text.to_owned())
        .ok_or("a digest is sha256: and 64 hexadecimal digits")
}

fn image_part(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains("://") || text.contains(char::is_whitespace) {
        return Err("write it as in a pod's `image`, with no scheme and no space");
    }
    Ok(text.to_owned())
}

fn memory_limit(text: &str) -> Result<String, String> {
    if quantity_value(text) >= quantity_value(MEMORY_REQUEST) {
        return Ok(text.to_owned());
    }
    Err(format!("write a quantity of at least the {MEMORY_REQUEST} that is requested, such as 1Gi"))
}

fn dialled_address(text: &str) -> Result<ListenAddress, String> {
    match text.parse::<ListenAddress>() {
        Ok(address) if address.host().is_wildcard() => Ok(address),
        Ok(address) => Err(format!("it is dialled at the pod's IP; write :{}", address.port())),
        Err(error) => Err(error.to_string()),
    }
}
