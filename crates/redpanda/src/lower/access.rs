//! How the pod's own hooks and the operator reach the admin API.

use serde_json::json;

use super::{
    accounts::Accounts,
    context::Context,
    host,
    listeners::{Chosen, internal},
    tls,
};
use crate::{
    admin::{Access, Login, Tls},
    chart::Api,
};

pub(super) fn of(context: &mut Context, chosen: &[Chosen], accounts: Option<&Accounts>) -> Access {
    let admin = internal(chosen, Api::Admin);
    let served = admin.and_then(|admin| tls::serve(context, admin.listener));
    let (client, directory) = served.as_ref().and_then(|served| served.client(context)).unzip();
    let scheme = if served.is_some() { "https" } else { "http" };
    let url = admin.map(|admin| format!("{scheme}://127.0.0.1:{}", admin.port()));
    let mut plain = vec![("ADMIN_URL", url), ("ADMIN_CLIENT", directory)];

    let bootstrap = accounts.map(|accounts| &accounts.bootstrap);
    if let Some(user) = bootstrap {
        context.variables.push(user.password.variable("RPK_PASS"));
        plain.extend([
            ("RPK_USER", Some(user.name.clone())),
            ("RPK_SASL_MECHANISM", Some(user.mechanism.clone())),
            // A new cluster makes this account before it takes any request.
            ("RP_BOOTSTRAP_USER", Some("$(RPK_USER):$(RPK_PASS):$(RPK_SASL_MECHANISM)".into())),
        ]);
    }
    let variable =
        |(name, value): (_, Option<String>)| Some(json!({"name": name, "value": value?}));
    context.variables.extend(plain.into_iter().filter_map(variable));

    Access {
        port: admin.and_then(|admin| admin.listener.port()).map_or(0, |number| number.port.get()),
        domain: host::internal_domain(context, Access::NAMESPACE),
        tls: served.map(|served| Tls {
            secret: served.secret,
            authority: served.authority.map(|(key, _)| key),
            client,
        }),
        login: bootstrap
            .map(|user| Login { user: user.name.clone(), password: user.password.clone() }),
    }
}
