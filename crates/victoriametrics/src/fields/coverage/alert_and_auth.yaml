bases:
  VMAlert:
  - datasource: &server {url: "http://a"}
    remoteWrite: *server
    remoteRead: *server
    notifier: *server
    notifiers: [*server]
    selectAllByDefault: true
  - {datasource: *server, notifier: &selecting {selector: {}}, notifiers: [*selecting]}
  - {datasource: *server, notifier: &narrow {selector: {namespaceSelector: {matchNames: [ns]}}}, notifiers: [*narrow]}
  - {datasource: *server}
  VMAuth:
  - selectAllByDefault: true
    ingress: {}
    unauthorizedUserAccessSpec: {url_prefix: "http://a", url_map: [{src_paths: [/a], url_prefix: "http://a"}]}
  - ingress: {tlsHosts: [a], tlsSecretName: a}
    unauthorizedUserAccessSpec: {targetRefs: [{static: *server}]}
  - unauthorizedUserAccessSpec: {targetRefs: [{crd: {kind: VMAlertmanager, name: b, namespace: other}}]}

surroundings:
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMRule, metadata: {name: b, namespace: other}, spec: {groups: [{name: a, rules: [{alert: A, expr: up}]}]}}
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMUser, metadata: {name: b, namespace: other}, spec: {targetRefs: [{static: {url: "http://a"}}]}}

samples:
  url: &urls ["http://b"]
  url_prefix: *urls
  urls: [*urls]
  default_url: [*urls]
  headers: &headers [["A: b"]]
  response_headers: *headers
  src_headers: *headers
  src_query_args: [[a=b]]
  retry_status_codes: [[503]]
  load_balancing_policy: [first_available]
  kind: [VMAlertmanager]
  name: [b]
  namespace: [other]
