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
    "listeners: [{name: a, address: ':1', external: {type: LoadBalancer, nodePort: 30001, sourceRanges: [10.0.0.1], externalDns: true}}]",
    "listeners: [{name: a, address: 'localhost:1', external: {type: NodePort, nodePorts: [30001], sourceRanges: [10.0.0.0/8]}}]",
    "listeners: [{name: a, address: ':1', external: {type: NodePort, services: PerReplica}, advertise: {hosts: [a], hostTemplate: b, ports: [1]}}]",
    "{mode: StatefulSet, replicas: 3, listeners: [{name: a, address: ':1', external: {type: NodePort, services: PerReplica, nodePort: 30000, nodePorts: [30001, 0], externalDns: true}, advertise: {hosts: [a, 'b:1'], ports: [1, 2]}}]}",
    "{mode: StatefulSet, replicas: 1001, listeners: [{name: a, address: ':1', external: {type: NodePort, services: Both}}]}",
    "{mode: StatefulSet, replicas: 11, listeners: [{name: a, address: ':1', external: {type: NodePort, services: Both, name: a-name-of-sixty-one-letters-has-room-for-one-digit-and-no-two}}]}",
    "{mode: StatefulSet, listeners: [{name: a, address: ':1', service: {name: web-external-0}, external: {type: NodePort, services: PerReplica}}]}",
    "listeners: [{name: a, address: ':1', external: {type: NodePort, port: 2}}, {name: b, address: ':2', external: {type: LoadBalancer, sourceRanges: ['::/0']}}]",
    "listeners: [{name: a, address: ':1', advertise: {hostTemplate: 'rp$(hostname)'}}, {name: b, address: ':2', advertise: {hostTemplate: 'b{ordinal}'}}, {name: c, address: ':3', advertise: {}}]",
    "listeners: [{name: a, address: ':1', external: {type: NodePort, createServices: false}, advertise: {}}, {name: a-advertised, address: ':2'}]",
    "{listeners: [{name: a, address: ':1', enabled: false}, {name: b, address: ':2'}], template: {spec: {containers: [{name: app, args: [--listen, '$(LISTENER_A_PORT)', '--as=$(LISTENER_B_ADVERTISED_HOST)'], env: [{name: ALL, value: '$(LISTENER_A_URL),$(LISTENER_B_URL)'}]}]}}}",
];

#[test]
fn each_fault_names_its_field_its_cause_and_the_fix() {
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
