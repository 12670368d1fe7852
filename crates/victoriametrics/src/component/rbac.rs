//! A program's rights across the cluster.

use serde_json::{Value, json};

use super::Component;
use crate::context::Context;

const GROUP: &str = "rbac.authorization.k8s.io";

impl Component {
    /// Grants `rules`, unless the spec names an account of its own.
    pub fn allow(&mut self, context: &mut Context, rules: &[Value]) {
        self.needs_token = true;
        if !context.has_own_account() {
            return;
        }
        let name = format!("monitoring:{}:{}", context.namespace, context.group());
        let role = json!({"kind": "ClusterRole", "rules": rules});
        let binding = json!({
            "kind": "ClusterRoleBinding",
            "roleRef": {"apiGroup": GROUP, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": context.account(), "namespace": context.namespace}],
        });
        for mut object in [role, binding] {
            object["apiVersion"] = json!(format!("{GROUP}/v1"));
            object["metadata"]["name"] = json!(name);
            self.add(context, object, "/metadata/name");
        }
        context.note_assumed_namespace();
    }
}
