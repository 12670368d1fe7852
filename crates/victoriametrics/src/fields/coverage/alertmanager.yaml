bases:
  VMAlertmanager:
  - replicaCount: 2
    claimTemplates: [{metadata: {name: extra}}]
    storage: {volumeClaimTemplate: {}}
    selectAllByDefault: true
    webConfig: {tls_server_config: {cert_file: a, key_file: a}}

surroundings:
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAlertmanager, metadata: {name: b, namespace: other}, spec: {}}
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAlertmanagerConfig, metadata: {name: b, namespace: other}, spec: {}}

keys:
  alertmanager.yaml: &routes "route: {receiver: a}"

samples:
  configRawYaml: [*routes]
