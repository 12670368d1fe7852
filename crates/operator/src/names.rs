//! The names on which the operator and its manifests must agree.

/// The Deployment, its account, the Lease, the settings ConfigMap and both webhook configurations.
pub(crate) const OPERATOR: &str = "portwarden";
/// The Service in front of the webhook.
pub(crate) const WEBHOOK_SERVICE: &str = "portwarden-webhook";
/// The Secret that holds the webhook's certificate.
pub(crate) const CERTIFICATE_SECRET: &str = "portwarden-tls";

pub(crate) const VALIDATE_PATH: &str = "/validate";
pub(crate) const REPAIR_PATH: &str = "/repair";

/// Namespace label: when `"true"`, errors deny.
pub(crate) const ENFORCE_LABEL: &str = "portwarden.dev/enforce";
/// Namespace label: when `"true"`, new pods are repaired.
pub(crate) const REPAIR_LABEL: &str = "portwarden.dev/repair";
