//! The names on which the operator and its manifests must agree.

pub(crate) use portwarden_model::names::REPAIR_LABEL;

/// The Deployment, its account, the Lease, the settings ConfigMap and both webhook configurations.
pub(crate) const OPERATOR: &str = "portwarden";
/// The Service in front of the webhook.
pub(crate) const WEBHOOK_SERVICE: &str = "portwarden-webhook";
/// The Secret that holds the webhook's certificate.
pub(crate) const CERTIFICATE_SECRET: &str = "portwarden-tls";
/// The agents' namespace, DaemonSet, account, ConfigMap and admission policy.
pub(crate) const AGENT: &str = "portwarden-agent";
/// The same for the network agents. The HostNetworks are in that namespace too.
pub(crate) const NETWORK_AGENT: &str = "portwarden-network";

pub(crate) const VALIDATE_PATH: &str = "/validate";
pub(crate) const REPAIR_PATH: &str = "/repair";

/// Namespace label: when `"true"`, errors deny.
pub(crate) const ENFORCE_LABEL: &str = "portwarden.dev/enforce";
