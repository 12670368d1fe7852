use portwarden_model::{Finding, Fix};

use crate::{
    chart::{Api, DEFAULT_LISTENER},
    listener::Listener,
    merged::Merged,
};

portwarden_model::page! {
    /// A `default` listener of the Redpanda chart stays open beside yours.
    ///
    /// Helm merges listeners, so the default is published without your authentication.
    ///
    /// **Warning.** `check --fix --disable-defaults` disables it; `enabled: true` keeps it.
    ///
    /// ```yaml
    /// listeners: {kafka: {external: {public: {port: 9095, advertisedPorts: [30095], authenticationMethod: sasl}}}}
    /// ```
    ChartDefaultListener
}

/// `clashing` defaults have a finding already.
pub(super) fn check(merged: &Merged, clashing: &[String], findings: &mut Vec<Finding>) {
    for listener in merged.external() {
        if !listener.is_chart_default() {
            // Changing one setting of a default does not mean that it should stay open to all.
            let is_implicit = listener.name == DEFAULT_LISTENER && listener.enabled().is_none();
            if is_implicit && weaker_than(merged, listener).is_some() {
                findings.extend(left_open(merged, listener));
            }
        } else if !clashing.contains(&listener.value.path) {
            findings.extend(left_open(merged, listener));
        }
    }
}

/// The help and the fix that switch a default off.
pub(crate) fn remedy(default: &Listener) -> (String, Option<Fix>) {
    let switch = default.value.get("enabled");
    (format!("set {} to false", switch.path), switch.switch_off())
}

fn own_listeners<'a>(merged: &'a Merged, api: Api) -> impl Iterator<Item = &'a Listener<'a>> {
    merged.external().filter(move |other| other.api == api && other.name != DEFAULT_LISTENER)
}

/// A listener of the user's that authenticates clients, if the default beside it does not.
pub(super) fn weaker_than<'a>(merged: &'a Merged, default: &Listener) -> Option<&'a Listener<'a>> {
    let authenticates = |listener: &Listener| {
        merged.authentication(listener, merged.version).is_some_and(|method| method != "none")
            || merged.tls(listener, merged.version).is_some_and(|tls| tls.requires_client_auth)
    };
    let internal =
        merged.listeners.iter().filter(|other| other.api == default.api && !other.is_external);
    own_listeners(merged, default.api)
        .chain(internal)
        .find(|yours| authenticates(yours) && !authenticates(default))
}

fn left_open(merged: &Merged, default: &Listener) -> Option<Finding> {
    let stronger = weaker_than(merged, default);
    let yours = stronger.or_else(|| own_listeners(merged, default.api).next())?;
    let (what, number) = (merged.node_port(default).map(|number| ("node port", number)))
        .or_else(|| Some(("load balancer port", merged.balancer_port(default)?)))
        .or_else(|| Some(("port", default.bound_port()?)))?;
    let relation = match (stronger, yours.enabled()) {
        (Some(_), _) => "without the authentication of",
        (None, Some(false)) => "although you disabled",
        (None, _) => "beside",
    };
    let message = format!(
        "{} stays open on {what} {}, {relation} {}",
        default.describe(),
        number.port,
        yours.describe()
    );
    let (help, fix) = remedy(default);
    let is_replaced =
        default.is_chart_default() && own_listeners(merged, default.api).next().is_some();
    let by_fix = if is_replaced { " (`--fix --disable-defaults` does it)" } else { "" };
    let label = if yours.is_external {
        "this is added to the default, and does not replace it"
    } else {
        "this is for the internal listener alone"
    };
    let finding = Finding::warning(RULE, message)
        .at(merged.release.object.reference(), yours.value.key_span(), label)
        .port(number.port)
        .help(format!("{help}{by_fix}, or to true if you want it"));
    Some(finding.requested_fix(fix.filter(|_| is_replaced && merged.release.disable_defaults)))
}
