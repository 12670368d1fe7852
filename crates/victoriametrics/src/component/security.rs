//! Who a pod runs as, and whether its program gets a token for the API server.

use serde_json::{Value, json};

use super::Component;
use crate::context::Context;

/// `nobody`, which upstream's pods run as and which owns their files.
const USER: i64 = 65534;
const TOKEN_VOLUME: &str = "kube-api-access";
const TOKEN_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

impl Component {
    /// A written `securityContext` takes the place of the strict one as a whole.
    pub(super) fn pod_security(&self, context: &Context) -> Value {
        if let Some(written) = &self.common.security_context {
            return json!(written.pod);
        }
        let mut pod = json!({"fsGroup": USER, "fsGroupChangePolicy": "OnRootMismatch"});
        if self.is_strict(context) {
            pod["seccompProfile"] = json!({"type": "RuntimeDefault"});
            return self.as_nobody(pod);
        }
        // Alertmanager's image does not run as root, so it could not write to a new disk.
        if self.is_native() || self.claims.is_empty() { Value::Null } else { pod }
    }

    pub(super) fn container_security(&self, context: &Context) -> Value {
        match &self.common.security_context {
            Some(written) => json!(written.container),
            None if self.is_strict(context) => self.as_nobody(json!({
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "privileged": false,
                "readOnlyRootFilesystem": true,
            })),
            None => Value::Null,
        }
    }

    fn is_strict(&self, context: &Context) -> bool {
        let by_default = context.observed.defaults.is_on("VM_ENABLESTRICTSECURITY");
        self.common.use_strict_security.unwrap_or(by_default)
    }

    fn as_nobody(&self, mut security: Value) -> Value {
        if !self.needs_root {
            security["runAsNonRoot"] = json!(true);
            security["runAsUser"] = json!(USER);
            security["runAsGroup"] = json!(USER);
        }
        security
    }

    /// With automounting off, gives a token to a program that cannot work without. Returns its volume.
    pub(super) fn mount_token(&mut self) -> Option<String> {
        if !(self.common.disable_automount_service_account_token && self.needs_token) {
            return None;
        }
        let sources = json!([
            {"serviceAccountToken": {"path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt"}},
            {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}},
        ]);
        self.mount(TOKEN_VOLUME, TOKEN_DIRECTORY, json!({"projected": {"sources": sources}}));
        self.volumes
            .iter()
            .any(|volume| volume["name"] == TOKEN_VOLUME)
            .then(|| TOKEN_VOLUME.to_owned())
    }
}
