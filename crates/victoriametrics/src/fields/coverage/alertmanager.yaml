bases:
  VMAlertmanager:
  - replicaCount: 2
    claimTemplates: [{metadata: {name: extra}}]
    storage: {volumeClaimTemplate: {}}
    selectAllByDefault: true
    webConfig: {tls_server_config: {cert_file: a, key_file: a}}
    gossipConfig: {tls_server_config: {cert_file: a, key_file: a}, tls_client_config: {cert_file: a, key_file: a}}
    tracingConfig: {endpoint: a, tls_config: {cert_file: a, key_file: a}}

surroundings:
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAlertmanager, metadata: {name: b, namespace: other}, spec: {}}
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMAlertmanagerConfig, metadata: {name: b, namespace: other}, spec: {route: {receiver: a}, receivers: [{name: a}]}}
- apiVersion: operator.victoriametrics.com/v1beta1
  kind: VMAlertmanagerConfig
  metadata: {name: file, namespace: ns}
  spec: {receivers: [{name: a, webhook_configs: [{url: "http://a", http_config: {bearer_token_file: /a}}]}]}

keys:
  alertmanager.yaml: &routes "route: {receiver: a}"

samples:
  configRawYaml: [*routes]
  enforcedTopRouteMatchers: [[a=b]]
