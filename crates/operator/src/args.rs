//! The operator's command line.

use portwarden_agent::NodeLabel;
use portwarden_engine::{Assumptions, products};
use portwarden_model::{ListenAddress, dns};
use portwarden_product::Table;

use crate::parts::Part;

/// The image of this version of Portwarden, as `cargo xtask image` names it.
pub const DEFAULT_IMAGE: &str = concat!("portwarden:", env!("CARGO_PKG_VERSION"));
pub(crate) const DEFAULT_NAMESPACE: &str = "portwarden-system";
pub(crate) const DEFAULT_METRICS_ADDRESS: &str = ":9435";
pub(crate) const DEFAULT_WEBHOOK_ADDRESS: &str = ":9434";

/// The operator's command line.
#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// The parts to run
    #[arg(long, value_delimiter = ',', value_name = "PART", default_value = "rollouts,workloads")]
    pub(crate) parts: Vec<Part>,

    /// The operator's own namespace, for its Lease, its ConfigMap and its certificate
    #[arg(long, env = "PORTWARDEN_NAMESPACE", default_value = DEFAULT_NAMESPACE, value_parser = namespace_name)]
    pub(crate) namespace: String,

    /// Act only in these namespaces; ports held in others still count
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACE", value_parser = namespace_name)]
    pub(crate) watch_namespaces: Vec<String>,

    /// The image of the agent, and of the reloader in new or changed pods
    #[arg(long, env = "PORTWARDEN_SIDECAR_IMAGE", value_name = "IMAGE", default_value = DEFAULT_IMAGE)]
    pub(crate) sidecar_image: String,

    /// A Secret with which to pull that image, expected in the namespace of each such pod; may be repeated
    #[arg(long, value_name = "NAME")]
    pub(crate) sidecar_pull_secret: Vec<String>,

    /// Run the agent only on nodes with any of these labels; may be repeated
    #[arg(long, value_delimiter = ',', value_name = "KEY[=VALUE]")]
    pub(crate) agent_node_label: Vec<NodeLabel>,

    /// Run the network agent only on nodes with any of these labels; may be repeated
    #[arg(long, value_delimiter = ',', value_name = "KEY[=VALUE]")]
    pub(crate) network_node_label: Vec<NodeLabel>,

    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "PORTWARDEN_METRICS_ADDRESS", value_name = "HOST:PORT", default_value = DEFAULT_METRICS_ADDRESS)]
    pub(crate) metrics_address: ListenAddress,

    /// Serve that address over TLS, and /metrics only to those whom RBAC allows to get it
    #[arg(long)]
    pub(crate) protect_metrics: bool,

    /// Where to serve the webhook
    #[arg(long, value_name = "HOST:PORT", default_value = DEFAULT_WEBHOOK_ADDRESS)]
    pub(crate) webhook_address: ListenAddress,

    /// Leave the Secret `portwarden-tls` and the webhooks' CA bundle to somebody else, such as cert-manager
    #[arg(long)]
    pub(crate) external_certificate: bool,

    /// Have the webhook name no object in another namespace, even to those who may read it
    #[arg(long)]
    pub(crate) hide_other_namespaces: bool,
}

impl Args {
    pub(crate) fn has(&self, part: Part) -> bool {
        self.parts.contains(&part)
    }

    /// The products whose resources it runs.
    pub(crate) fn products(&self) -> impl Iterator<Item = &'static Table> {
        products::all().filter(|table| self.has(Part::Product(table.name)))
    }

    pub(crate) fn runs(&self, api_version: &str, kind: &str) -> bool {
        self.products().any(|table| table.runs(api_version, kind))
    }

    /// With which it renders resources.
    pub(crate) fn assumptions(&self) -> Assumptions {
        Assumptions {
            sidecar_image: self.sidecar_image.clone(),
            sidecar_pull_secrets: self.sidecar_pull_secret.clone(),
            inputs_may_follow: true,
            skips_bad_children: true,
            taken_over: self.products().map(|table| table.name).collect(),
            environment: products::defaults_among(std::env::vars_os()),
            ..Assumptions::default()
        }
    }

    /// The namespaces in which it acts. If there are none, it acts in all.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = &str> {
        self.watch_namespaces.iter().map(String::as_str)
    }

    pub(crate) fn watches(&self, namespace: &str) -> bool {
        self.watch_namespaces.is_empty()
            || self.watch_namespaces.iter().any(|watched| watched == namespace)
    }

    /// Whether the webhook judges objects in `namespace`. It must never keep the cluster, or itself, from recovering.
    pub(crate) fn gates(&self, namespace: &str) -> bool {
        self.watches(namespace) && namespace != "kube-system" && namespace != self.namespace
    }
}

pub(crate) fn namespace_name(text: &str) -> Result<String, &'static str> {
    dns::is_label(text)
        .then(|| text.to_owned())
        .ok_or("a namespace's name has at most 63 lower-case letters, digits and hyphens")
}
