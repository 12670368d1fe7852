//! `requestsLoadBalancer`: a vmauth that spreads each request, rather than each connection, over a cluster's pods.

use portwarden_workload::InputKind;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    ParentKind,
    component::{Component, Exposure},
    config::{AUTH_FILE, SecretKey, yaml},
    context::Context,
    program::Program,
    spec::{Common, License, Updates, flattened},
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Balancer {
    enabled: bool,
    disable_insert_balancing: bool,
    disable_select_balancing: bool,
    spec: Proxy,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Proxy {
    #[serde(flatten, deserialize_with = "flattened")]
    common: Common,
    #[serde(flatten)]
    updates: Updates,
    license: License,
}

impl Balancer {
    /// `share` adds the cluster's own settings to its spec.
    pub fn describe(
        self,
        context: &mut Context,
        program: &'static Program,
        share: impl FnOnce(Common) -> Common,
        [select, insert]: [Option<&mut Component>; 2],
    ) -> Option<Component> {
        if !self.enabled {
            return None;
        }
        if select.is_none() && insert.is_none() {
            context.warn("requestsLoadBalancer is not used: the cluster has no part to balance");
            return None;
        }
        let mut common = share(self.spec.common);
        if let Some(service) =
            common.service_spec.as_mut().filter(|service| !service.use_as_default)
        {
            service.use_as_default = true;
            context.note(
                "the load balancer's serviceSpec changes its main Service, as upstream's does"
                    .to_owned(),
            );
        }
        let mut proxy = Component::new(context, program, "/spec/requestsLoadBalancer/spec", common);
        proxy.name = context.object_name(&format!("{}lb", context.kind.as_str().to_lowercase()));
        proxy.roll_as_deployment(&self.spec.updates);
        if self.spec.license.is_given() {
            proxy.license = self.spec.license;
        }

        let mut routes = Vec::new();
        for (part, is_direct, paths) in [
            (insert, self.disable_insert_balancing, &["/insert/.*", "/internal/insert"][..]),
            (select, self.disable_select_balancing, &[".*"]),
        ] {
            let Some(part) = part else { continue };
            if !is_direct {
                let internal = internal_name(context, part);
                part.exposure = Exposure::Balanced { internal, balancer: proxy.selector(context) };
            }
            routes.push(route(context, part, paths));
        }
        context.note_assumed_namespace();
        let config = yaml(&json!({"unauthorized_user": {"url_map": routes}}));
        proxy.add_secret(
            context,
            proxy.name.clone(),
            [(AUTH_FILE.to_owned(), config.into())].into(),
            false,
        );
        let key =
            SecretKey { name: proxy.name.clone(), key: AUTH_FILE.to_owned(), optional: false };
        let path = proxy.file(InputKind::Secret, &key);
        proxy.flags.push("auth.config", path);
        Some(proxy)
    }
}

fn internal_name(context: &Context, part: &Component) -> String {
    if context.resource.use_legacy_naming {
        format!("{}-internal", part.name)
    } else {
        context.object_name(&format!("{}internal", part.program.app))
    }
}

fn route(context: &Context, part: &Component, paths: &[&str]) -> Value {
    let domain =
        context.cluster_domain.as_ref().map(|domain| format!(".{domain}")).unwrap_or_default();
    let number = part.ports.first().map_or(0, |port| match part.exposure {
        Exposure::Balanced { .. } => port.number(),
        Exposure::ByMode | Exposure::Headless => part.service_port(port),
    });
    // An SRV record gives each pod's name, which its certificate can have.
    let lookup =
        if context.kind == ParentKind::VMCluster && part.scheme() == "https" { "srv+" } else { "" };
    let url = format!(
        "{}://{lookup}{}.{}.svc{domain}:{number}",
        part.scheme(),
        part.own_service(),
        context.namespace
    );
    let prefix = part.path("");
    let paths: Vec<_> =
        paths.iter().map(|path| format!("{}{path}", regex_syntax::escape(&prefix))).collect();
    json!({"src_paths": paths, "url_prefix": url, "discover_backend_ips": true})
}
