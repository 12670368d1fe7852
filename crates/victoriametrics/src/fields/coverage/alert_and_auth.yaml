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
  - unauthorizedUserAccessSpec: {targetRefs: [{crd: &several {kind: VMAlertmanager, objects: [{name: b, namespace: other}]}}]}
  - unauthorizedUserAccessSpec:
      targetRefs: [&full {static: *server, query_args: [{name: a, values: [a]}], targetRefBasicAuth: {username: &key {name: a, key: list}, password: *key}}]
      tlsConfig: &lacks_key {certFile: /a}
  - unauthorizedUserAccessSpec: {targetRefs: [*full]}
  - unauthorizedUserAccessSpec: {url_prefix: "http://a", tlsConfig: &lacks_certificate {keyFile: /a}}
  - {unauthorizedUserAccessSpec: &by_name {targetRefs: [{name: b}]}, defaultTargetRefs: [{<<: *full, name: b}]}
  - {unauthorizedUserAccessSpec: *by_name, defaultTargetRefs: [{name: b, static: *server}]}
  - {unauthorizedUserAccessSpec: *by_name, defaultTargetRefs: [{name: b, crd: {kind: VMAlertmanager, name: b, namespace: other}}]}
  - {unauthorizedUserAccessSpec: *by_name, defaultTargetRefs: [{name: b, crd: *several}]}
  - {unauthorizedAccessConfig: &older [{src_paths: [/a], url_prefix: "http://a"}], httpRoute: {hostnames: [a]}}
  - {unauthorizedAccessConfig: *older, tlsConfig: *lacks_key}
  - {unauthorizedAccessConfig: *older, tlsConfig: *lacks_certificate}

surroundings:
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMRule, metadata: {name: b, namespace: other}, spec: {groups: [{name: a, rules: [{alert: A, expr: up}]}]}}
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMUser, metadata: {name: b, namespace: other}, spec: {targetRefs: [{static: {url: "http://a"}}]}}
- {apiVersion: operator.victoriametrics.com/v1beta1, kind: VMUser, metadata: {name: c, namespace: other}, spec: {tlsConfig: {caFile: /a}, targetRefs: [{static: {url: "http://a"}}]}}

keys:
  certificate: |
    -----BEGIN CERTIFICATE-----
    MIIBLjCB4aADAgECAhQUJCI+rhwYY5FZGJ87BGyPJF4OuzAFBgMrZXAwDDEKMAgG
    A1UEAwwBYTAgFw0yNzAxMDEwOTM3NDlaGA8yMTI2MTIwODA5Mzc0OVowDDEKMAgG
    A1UEAwwBYTAqMAUGAytlcAMhAAqehhoFRLdMv5ROHULkrVBaC4A0vQZQsBcctIL/
    cDe7o1MwUTAdBgNVHQ4EFgQUsHhumX9HFnZSL5xu/Az+NIFkieMwHwYDVR0jBBgw
    FoAUsHhumX9HFnZSL5xu/Az+NIFkieMwDwYDVR0TAQH/BAUwAwEB/zAFBgMrZXAD
    QQDYZRcPJkpwJIYHOHXzwxObAzLqoUNglujIDAIwOGfgKLCH9Y9IIa0mLYcYtwEK
    LMeWYGICqGw7PllJOgY6Dx0L
    -----END CERTIFICATE-----
  # A key that cannot be compared with the certificate passes.
  key: "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"

samples:
  secret: &certificate [{name: a, key: certificate}]
  configMap: *certificate
  keySecret: [{name: a, key: key}]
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
