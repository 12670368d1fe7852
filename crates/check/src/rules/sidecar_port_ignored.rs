use portwarden_model::Finding;

use super::{capacity, scope::Scope};
use crate::{
    evidence::unanimous,
    extract::is_mesh_port_name,
    facts::{Controller, HostClaim, Named, Pods, Service, ServicePort, Stage},
};

rule! {
    /// Kubernetes ignores a port that only a native sidecar declares.
    ///
    /// - **Error:** a `hostPort` without `hostNetwork` never opens.
    /// - **Warning:** before 1.33, a Service that targets it by name has no endpoints.
    /// - **Warning:** before 1.33.6, two `hostNetwork` replicas may share a node.
    ///
    /// ```yaml
    /// initContainers:
    /// - {name: proxy, restartPolicy: Always, ports: [{containerPort: 8081, hostPort: 18081}]}
    /// ```
    ///
    /// Declare the port in a regular container; it still reaches the sidecar.
    SidecarPortIgnored, check
}

pub(super) const DECLARE_ELSEWHERE: &str =
    "declare the port in one of `containers`; it still leads to the sidecar";

fn check(scope: &Scope<'_>, findings: &mut Vec<Finding>) {
    let has_sidecar =
        |pods: &Named<'_, Pods>| pods.running().any(|container| container.stage == Stage::Sidecar);
    for pods in scope.pods().filter(has_sidecar) {
        let unmapped = pods.host_claims().filter(|claim| !pods.opens(claim));
        findings.extend(unmapped.map(|claim| never_opens(pods, claim)));
        findings.extend(replicas_may_meet(pods));
    }
    for service in scope.services() {
        for offer in service.fact.ports.iter().filter(|offer| offer.target.name().is_some()) {
            let verdicts =
                scope.world.pods_behind(service).map(|pods| named_target(service, offer, pods));
            findings.extend(unanimous(verdicts));
        }
    }
}

/// What to add where a finding says that the scheduler refuses a pod for this claim.
pub(super) fn on_older_versions(pods: &Pods, claim: &HostClaim<'_>) -> Option<String> {
    let outcome = if pods.host_network {
        "the second program fails with \"address already in use\""
    } else {
        "the sidecar's host port does not open"
    };
    pods.is_sidecars_alone(claim).then(|| {
        format!(
            "before Kubernetes 1.33.6 the scheduler does not count a sidecar's port; there the pod is placed, and {outcome}"
        )
    })
}

fn never_opens(pods: Named<'_, Pods>, claim: HostClaim<'_>) -> Finding {
    let message = format!(
        "host port {} of sidecar {} in {pods} never opens",
        claim.port, claim.container.name
    );
    Finding::error(RULE, message)
        .port(claim.port)
        .at(pods.object, claim.span, "the kubelet maps only the host ports of regular containers")
        .help(DECLARE_ELSEWHERE)
}

fn replicas_may_meet(pods: Named<'_, Pods>) -> Option<Finding> {
    let declared = || pods.fact.host_claims().filter(|claim| claim.declared.is_some());
    let may_share_a_node = pods.host_network
        && pods.controller == Controller::Replicated
        && pods.replicas.value > 1
        && declared().all(|claim| pods.is_sidecars_alone(&claim))
        && capacity::repelling(pods, pods).next().is_none();
    let claim = declared().next().filter(|_| may_share_a_node)?;
    let message = format!(
        "before Kubernetes 1.33.6, two pods of {pods} may land on one node and both bind port {}",
        claim.port
    );
    let finding = Finding::warning(RULE, message)
        .port(claim.port)
        .at(pods.object, claim.span, "an older scheduler does not count a sidecar's port")
        .note("the second program fails with \"address already in use\"");
    Some(finding.help(DECLARE_ELSEWHERE))
}

fn named_target(
    service: Named<'_, Service>,
    offer: &ServicePort,
    pods: Named<'_, Pods>,
) -> Option<Finding> {
    let name = offer.target.name().filter(|name| !is_mesh_port_name(name))?;
    let mut named = pods.declared().filter(|(_, declared)| {
        declared.name() == Some(name) && declared.protocol == offer.protocol
    });
    let (container, declared) = named.next()?;
    if container.stage != Stage::Sidecar || named.any(|(other, _)| other.stage == Stage::Main) {
        return None;
    }
    let message = format!(
        "before Kubernetes 1.33, {service} has no endpoints for port {name:?}, which only a sidecar of {pods} declares"
    );
    let finding = Finding::warning(RULE, message)
        .ports(declared.number.number())
        .at(service.object, offer.target.span, "the target")
        .at(pods.object, declared.number.span, format!("sidecar {} declares it", container.name));
    Some(finding.help(format!("target the number, or {DECLARE_ELSEWHERE}")))
}
