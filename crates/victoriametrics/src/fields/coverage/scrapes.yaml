surroundings:
- {apiVersion: &vm operator.victoriametrics.com/v1beta1, kind: VMServiceScrape, metadata: &other {name: b, namespace: other},
   spec: {namespaceSelector: {any: true}, selector: {matchLabels: {a: b}}, endpoints: [{port: a, interval: 1m, honorLabels: true}, {interval: 1s}]}}
- {apiVersion: *vm, kind: VMPodScrape, metadata: *other, spec: {podMetricsEndpoints: [{port: a}]}}
- {apiVersion: *vm, kind: VMNodeScrape, metadata: *other, spec: {bearerTokenFile: /token}}
- {apiVersion: *vm, kind: VMNodeScrape, metadata: {name: c, namespace: other}, spec: {}}
- {apiVersion: *vm, kind: VMStaticScrape, metadata: *other, spec: {targetEndpoints: [{targets: ["a:1"]}]}}
- {apiVersion: *vm, kind: VMProbe, metadata: *other, spec: {vmProberSpec: {url: "a:1"}, targets: {staticConfig: {targets: [a]}}}}
- {apiVersion: *vm, kind: VMScrapeConfig, metadata: *other, spec: {}}

# Only these complete a scrape class and a login to an API server.
bases:
  VMAgent:
  - remoteWrite: &remotes [{url: "http://a"}]
    <<: &basic
      selectAllByDefault: true
      apiServerConfig: {basicAuth: {username: &key {name: a, key: list}}, tlsConfig: {certFile: /a, keyFile: /b}}
      scrapeClasses: [{name: a, default: true, basicAuth: {username: *key}}]
  - remoteWrite: *remotes
    <<: &header
      selectAllByDefault: true
      apiServerConfig: {authorization: {credentialsFile: /a}}
      scrapeClasses: [{name: a, default: true, authorization: {credentialsFile: /a}}]
  - remoteWrite: *remotes
    <<: &oauth2
      selectAllByDefault: true
      scrapeClasses: [{name: a, default: true, oauth2: {client_id: {secret: *key}, client_secret_file: /a, token_url: "http://a"}}]
  - remoteWrite: *remotes
    <<: &plain {selectAllByDefault: true, scrapeClasses: [{name: a, default: true}]}
  - {remoteWrite: *remotes, selectAllByDefault: true, apiServerConfig: &no_key {tlsConfig: {certFile: /a}}}
  - {remoteWrite: *remotes, selectAllByDefault: true, apiServerConfig: &no_cert {tlsConfig: {keyFile: /b}}}
  VMSingle:
  - {<<: *basic, ingestOnlyMode: false}
  - {<<: *header, ingestOnlyMode: false}
  - {<<: *oauth2, ingestOnlyMode: false}
  - {<<: *plain, ingestOnlyMode: false}
  - {ingestOnlyMode: false, selectAllByDefault: true, apiServerConfig: *no_key}
  - {ingestOnlyMode: false, selectAllByDefault: true, apiServerConfig: *no_cert}

keys:
  cert: |
    -----BEGIN CERTIFICATE-----
    MIIBcDCCARWgAwIBAgIUYIZJrzZhcHoSZSazI38EknNvobswCgYIKoZIzj0EAwIw
    DDEKMAgGA1UEAwwBYTAgFw0yNzAxMDEwOTM1MjBaGA8yMTI2MTIwODA5MzUyMFow
    DDEKMAgGA1UEAwwBYTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABAKx295HQv6c
    v63/UDuKWx5W/W4/W1v9AFijHyWdRLyftUiXCQJ3koNg+3scASeWkr4OjyqHRCmH
    vPBxrG9VGAOjUzBRMB0GA1UdDgQWBBQOjk10qkcLD2TvYQQ//ktE8CLqhDAfBgNV
    HSMEGDAWgBQOjk10qkcLD2TvYQQ//ktE8CLqhDAPBgNVHRMBAf8EBTADAQH/MAoG
    CCqGSM49BAMCA0kAMEYCIQDpsvXwBx+ulH0uJcd21L/nBSIy0HzLso7DojraJtkZ
    3wIhAIl8cbhjEbb2YAxACjLdq77pm0jVfnCmBIQJcpDL/qds
    -----END CERTIFICATE-----
  # Only the frame of a key is checked where its algorithm is unknown.
  key: "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"

samples:
  token_url: ["http://b"]
  SecretKey: [{name: a, key: cert}, {name: a, key: key}]
  inlineScrapeConfig: ["- {job_name: a}"]
