//! Everything that is refused, in the words that the user reads.

use crate::{offline, try_render, workload};

const REFUSED: &[&str] = &[
    "listeners: [{name: a, address: random}, {name: b, address: 'random:9000'}, {name: c, address: '127.0.0.1:77777'}]",
    "listeners: [{name: a, address: '[::1]:77777'}, {name: b, address: 'fe80::1:9000'}, {name: c}]",
    "listeners: [{name: failure-detector, address: ':1'}, {name: a, address: ':2'}, {name: a, address: ':3'}]",
    "listeners: [{name: a, address: ':80'}, {name: b, address: '127.0.0.1:80'}]",
    "listeners: [{name: a, address: '127.0.0.1:80'}, {name: b, address: '[::1]:80'}]",
    "listeners: [{name: a, address: ':80', container: other, scheme: 'HT TP'}]",
    "listeners: [{name: a, address: 'localhost:80', hostPort: 80, probes: {startup: {}}, service: {}, metrics: {}}]",
    "{listeners: [{name: a, address: '[::1]:80', probes: {readiness: {grpc: {}}}}], template: {spec: {hostNetwork: true}}}",
    "listeners: [{name: a, address: ':53', protocol: UDP, probes: {readiness: {}}, metrics: {}}]",
    "listeners: [{name: a, address: ':1', probes: {liveness: {}}}, {name: b, address: ':2', probes: {liveness: {}}}]",
    "listeners: [{name: a, address: '0.0.0.0:80', service: {ipFamilies: [IPv6]}}]",
    "listeners: [{name: a, address: ':8080', service: {type: Headless, port: 80}}]",
    "listeners: [{name: a, address: ':1', service: {port: 80}}, {name: b, address: ':80', service: {}}]",
    "listeners: [{name: a, address: ':1', service: {labels: {x: '1'}}}, {name: b, address: ':2', service: {labels: {x: '2'}}}]",
    "{listeners: [{name: a, address: ':80'}], template: {spec: {containers: [{name: app, ports: [{containerPort: 80}]}]}}}",
    "{listeners: [{name: a, address: ':80'}], template: {spec: {containers: [{name: app, env: [{name: LISTENER_A_PORT}]}]}}}",
    "{listeners: [{name: a, address: ':8435'}], config: {secret: s, mountPath: /c, reload: {listener: a}}}",
    "config: {secret: s, configMap: c, mountPath: /c}",
    "config: {secret: s, mountPath: c, containers: [other], reloaderAddress: ':1'}",
    "config: {secret: s, mountPath: /c, reload: {listener: http, watchVolumes: [rules]}}",
    "config: {secret: s, mountPath: /c, reload: {signal: SIGHUP}}",
    "config: {secret: s, mountPath: /c, reload: {signal: SIGHUP, process: app}}",
    "{mode: DaemonSet, replicas: 2, disruptionBudget: {}, volumeClaimTemplates: [{spec: {}}], rollout: {strategy: Recreate}}",
    "rollout: {canarySeconds: 5}",
    "{mode: StatefulSet, rollout: {maxUnavailable: many}}",
    "listeners: [{name: a, adress: ':80'}]",
    "template: {spec: {hostnetwork: true}}",
    "listeners: [{name: a, address: 8080}]",
];

#[test]
fn each_fault_names_its_field_its_cause_and_the_way_out() {
    let report = |spec: &&str| {
        let faults = try_render(&workload(spec), &offline()).expect_err(spec);
        let lines: Vec<_> =
            faults.iter().map(|fault| format!("  [{}] {fault}", fault.kind.rule())).collect();
        format!("{spec}\n{}", lines.join("\n"))
    };
    insta::assert_snapshot!(REFUSED.iter().map(report).collect::<Vec<_>>().join("\n\n"));
}

#[test]
fn a_name_must_leave_room_for_the_revision_label() {
    let mut workload = workload("mode: StatefulSet");
    for (length, accepted) in [(52, true), (53, false)] {
        workload["metadata"]["name"] = "a".repeat(length).into();
        assert_eq!(try_render(&workload, &offline()).is_ok(), accepted);
    }
}
