# Between them, the specs of each kind set every supported field.
parts:
- &secret {name: keys, key: token}
- &tls_secret
  ca: {secret: {name: keys, key: cert}}
  cert: {secret: {name: keys, key: cert}}
  keySecret: {name: keys, key: key}
  serverName: example.test
  insecureSkipVerify: true
- &tls_config_map
  ca: {configMap: {name: keys, key: cert}}
  cert: {configMap: {name: keys, key: cert}}
  keySecret: {name: keys, key: key}
- &tls_files {caFile: DIRECTORY/cert, certFile: DIRECTORY/cert, keyFile: DIRECTORY/key}
- &relabel
  - {sourceLabels: [a, b], separator: "-", regex: [x, z], targetLabel: c, replacement: d, if: '{a="x"}'}
  - {action: hashmod, sourceLabels: [a], targetLabel: shard, modulus: 4}
  - {action: graphite, match: "a.*", labels: {job: $1}}
- &relabeling {relabelConfigs: *relabel, metricRelabelConfigs: *relabel, relabelings: *relabel, metricRelabelings: *relabel}
- &limits {sampleLimit: 100, seriesLimit: 200}
- &selector {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: In, values: [a, b]}]}
- &discovery
  <<: *limits
  selector: *selector
  namespaceSelector: {matchNames: [shop]}
  jobLabel: app
  podTargetLabels: [team]
  attach_metadata: {node: true, namespace: true}
- &forwarding
  headers: ["X-In: a"]
  response_headers: ["X-Out: b"]
  discover_backend_ips: true
  retry_status_codes: [503]
  load_balancing_policy: first_available
  drop_src_path_prefix_parts: 1
- &oauth2 {token_url: "http://token.invalid/", client_id: {secret: *secret}, client_secret: *secret}
- &probed {targets: ["http://web.invalid"], labels: {a: b}, relabelingConfigs: *relabel}
- &found {selector: *selector, namespaceSelector: {matchNames: [shop]}, relabelingConfigs: *relabel, role: service}
- &route {targetRefs: [{static: {url: "http://a.invalid"}}]}

# Each of these is tried as the request of each scrape kind.
requests:
- <<: *limits
  scheme: HTTPS
  path: /stats
  params: {format: [text]}
  interval: 20s
  scrapeTimeout: 5s
  honorLabels: true
  honorTimestamps: true
  follow_redirects: false
  proxyURL: socks5://proxy.invalid:1080
  max_scrape_size: 1MiB
  bearerTokenSecret: *secret
  tlsConfig: *tls_secret
- scrape_interval: 1m
  bearerTokenFile: DIRECTORY/token
  tlsConfig: *tls_config_map
  vm_scrape_params:
    disable_compression: true
    disable_keep_alive: true
    no_stale_markers: true
    stream_parse: true
    scrape_align_interval: 1m
    scrape_offset: 1s
    headers: ["X-Team: a"]
- {basicAuth: {username: *secret, password: *secret}, tlsConfig: *tls_files}
- basicAuth: {username: *secret, password_file: DIRECTORY/token}
- authorization: {type: Token, credentials: *secret}
- authorization: {credentialsFile: DIRECTORY/token}
- oauth2: &oauth2_secret {<<: *oauth2, scopes: [read], endpoint_params: {a: b}, proxy_url: "http://proxy.invalid", tls_config: *tls_secret}
- oauth2: &oauth2_config_map {<<: *oauth2, tls_config: *tls_config_map}
- oauth2: &oauth2_files
    token_url: http://token.invalid/
    client_id: {configMap: *secret}
    client_secret_file: DIRECTORY/token
    tls_config: *tls_files

# Each of these is tried as the `proxy_client_config` of a request and of each kind of discovery.
proxies:
- {bearer_token: *secret, tls_config: *tls_secret}
- {bearer_token_file: DIRECTORY/token, tls_config: *tls_config_map}
- {basic_auth: {username: *secret, password: *secret}, tls_config: *tls_files}
- basic_auth: {username: *secret, password_file: DIRECTORY/token}
- authorization: {type: Token, credentials: *secret}
- authorization: {credentialsFile: DIRECTORY/token}
- oauth2: *oauth2_secret
- oauth2: *oauth2_config_map
- oauth2: *oauth2_files

# The first entry of each also gets those fields of each request that it has.
sources:
  staticConfigs: [{targets: ["a.invalid:80"], labels: {a: b}}]
  fileSDConfigs: [{files: [DIRECTORY/*.json]}]
  httpSDConfigs: [{url: &server "http://server.invalid"}]
  dnsSDConfigs: [{names: [a.invalid], type: A, port: 80}]
  kubernetesSDConfigs:
  - {role: Pod, apiServer: *server}
  - role: EndpointSlice
    namespaces: {names: [shop], ownNamespace: true}
    attach_metadata: {node: true, namespace: true}
    selectors: [{role: Service, label: a=b, field: metadata.name=a}]
  azureSDConfigs:
  - {subscriptionID: a, environment: AzureChinaCloud, authenticationMethod: OAuth, tenantID: b, clientID: c,
     clientSecret: *secret, resourceGroup: d, port: 80}
  consulSDConfigs:
  - {server: *server}
  - <<: &consul {server: a.invalid, tokenRef: *secret, datacenter: a, namespace: b, scheme: HTTPS, services: [c],
                 tagSeparator: ";", filter: d}
    partition: e
    tags: [f]
    nodeMeta: {g: h}
    allowStale: false
  consulAgentSDConfigs: [{server: *server}, *consul]
  digitalOceanSDConfigs: [{server: *server, port: 80}]
  dockerSDConfigs:
  - {host: "unix://DIRECTORY/socket", port: 80, filters: &filters [{name: a, values: [b]}], hostNetworkingHost: a,
     matchFirstNetwork: false}
  dockerSwarmSDConfigs: [{host: *server, role: Tasks, port: 80, filters: *filters}]
  ec2SDConfigs: [{region: a, accessKey: *secret, secretKey: *secret, roleARN: b, port: 80, filters: *filters}]
  eurekaSDConfigs: [{server: *server}]
  gceSDConfigs: [{project: a, zone: b, filter: c, port: 80, tagSeparator: ";"}, {project: a, zone: [b, c]}]
  hetznerSDConfigs: [{role: Hcloud, port: 80}]
  kumaSDConfigs: [{server: *server, clientID: a}]
  marathonSDConfigs: [{servers: [*server]}]
  nomadSDConfigs: [{server: *server, namespace: a, region: b, tagSeparator: ";", allowStale: false}]
  openstackSDConfigs:
  - {role: Instance, region: a, identityEndpoint: *server, username: b, userid: c, password: *secret, domainName: d,
     domainID: e, projectName: f, projectID: g, applicationCredentialName: h, applicationCredentialId: i,
     applicationCredentialSecret: *secret, allTenants: true, port: 80, availability: Internal}
  ovhcloudSDConfigs:
  - {endpoint: ovh-eu, applicationKey: a, applicationSecret: *secret, consumerKey: *secret, service: DedicatedServer}
  puppetDBSDConfigs: [{url: *server, query: a, includeParameters: true, port: 80}]
  vultrSDConfigs: [{label: a, mainIP: b, region: c, firewallGroupID: d, hostname: e, port: 80}]
  yandexCloudSDConfigs: [{service: compute, yandexPassportOAuthToken: *secret, apiEndpoint: *server, folderIDs: [a]}]

# `request` is where the requests go in the first spec.
kinds:
  VMServiceScrape:
    request: /endpoints/0
    specs:
    - {namespaceSelector: {any: true}, endpoints: [{port: http, attach_metadata: {node: true}}]}
    - {<<: *discovery, discoveryRole: endpointslice, targetLabels: [team], endpoints: [{<<: *relabeling, targetPort: 8080}]}
    - {discoveryRole: service, endpoints: [{attach_metadata: {namespace: true}}]}
  VMPodScrape:
    request: /podMetricsEndpoints/0
    specs:
    - {namespaceSelector: {any: true}, podMetricsEndpoints: [{port: http, attach_metadata: {node: true}}]}
    - {<<: *discovery, podMetricsEndpoints: [{<<: *relabeling, targetPort: http, filterRunning: false}]}
    - podMetricsEndpoints: [{portNumber: 8080, attach_metadata: {namespace: true}}]
  VMNodeScrape:
    request: ""
    specs:
    - port: "9100"
    - {<<: *relabeling, selector: *selector, jobLabel: pool, targetLabels: [zone]}
  VMStaticScrape:
    request: /targetEndpoints/0
    specs:
    - targetEndpoints: [{targets: ["a.invalid:80"]}]
    - {<<: *limits, jobName: fixed, targetEndpoints: [{<<: *relabeling, targets: ["a.invalid:80"], labels: {a: b}}]}
  VMProbe:
    request: ""
    specs:
    - {vmProberSpec: &prober {url: "prober.invalid:9115"}, targets: {static: *probed}}
    - vmProberSpec: {<<: *prober, scheme: https, path: /try}
      jobName: probes
      module: http_2xx
      metricRelabelConfigs: *relabel
      targets: {staticConfig: *probed}
    - {vmProberSpec: *prober, targets: {ingress: *found}}
    - {vmProberSpec: *prober, targets: {kubernetes: [*found]}}
    - {vmProberSpec: *prober, targets: {ingress: {namespaceSelector: {any: true}}}}
    - {vmProberSpec: *prober, targets: {kubernetes: [{role: pod, namespaceSelector: {any: true}}]}}
    - {vmProberSpec: *prober, targets: {static: *probed, kubernetes: [*found, {role: node}]}}
  VMScrapeConfig:
    request: ""
    specs:
    - staticConfigs: [{targets: ["a.invalid:80"]}]
    - *relabeling
  VMRule:
    specs:
    - groups:
      - name: first
        interval: 1m
        limit: 10
        concurrency: 2
        labels: {team: a}
        params: {nocache: ["1"]}
        type: prometheus
        headers: ["X-Query: a"]
        notifier_headers: ["X-Alert: b"]
        eval_offset: 10s
        eval_alignment: false
        debug: true
        rules:
        - alert: Down
          expr: up == 0
          for: 5m
          keep_firing_for: 1m
          labels: {severity: page}
          annotations: {summary: "{{ $labels.job }} is down"}
          debug: true
          update_entries_limit: 5
      - {name: second, eval_delay: 30s, rules: [{record: "job:up", expr: sum(up) by (job)}]}
    - groups: [{name: filtered, extra_filter_labels: {team: a}, rules: [{alert: Down, expr: up == 0}]}]
    - groups: [{name: tenant, tenant: "1:2", rules: [{alert: Down, expr: up == 0}]}]
  VMUser:
    specs:
    - <<: *forwarding
      name: Ada
      username: ada
      password: open sesame
      disable_secret_creation: true
      default_url: ["http://fallback.invalid"]
      max_concurrent_requests: 3
      metric_labels: {team: a}
      targetRefs:
      - <<: *forwarding
        crd: {kind: VMSingle, name: store, namespace: elsewhere}
        paths: [/api/.*]
        hosts: [a.test]
        src_headers: ["X-Team: a"]
        src_query_args: [db=a]
        target_path_suffix: /tenant?extra_label=a=b
      - static: {urls: ["http://a.invalid", "http://b.invalid"]}
    - {targetRefs: [{<<: *forwarding, static: {url: "http://a.invalid"}}]}
    - {<<: *route, passwordRef: *secret}
    - {<<: *route, generatePassword: true}
    - {<<: *route, bearerToken: abc}
    - {<<: *route, tokenRef: *secret}
    - useLegacyNaming: true
      managedMetadata: {labels: {team: a}, annotations: {note: b}}
      dump_request_on_errors: true
      access_log: {filters: {skip_status_codes: [200]}}
      tlsConfig: *tls_secret
      targetRefs:
      - crd: {kind: VMSingle, objects: [{name: store, namespace: elsewhere}]}
        query_args: [{name: extra_label, values: [a=b]}]
        targetRefBasicAuth: {username: *secret, password: *secret}
    - {<<: *route, tlsConfig: *tls_config_map}
    - {<<: *route, tlsConfig: *tls_files}
    - <<: *route
      jwt:
        skipVerify: true
        matchClaims: {team: a}
        defaultVMAccessClaim:
          metricsAccountID: 1
          metricsProjectID: 2
          metricsExtraFilters: ['{a="b"}']
          metricsExtraLabels: [a=b]
          logsAccountID: 3
          logsProjectID: 4
          logsExtraFilters: ["a:b"]
          logsExtraStreamFilters: ['{a="b"}']
    - {<<: *route, jwt: {oidc: {issuer: "https://issuer.invalid"}}}
    - {<<: *route, jwt: {publicKeys: ["-----BEGIN PUBLIC KEY-----"], publicKeyRefs: [{name: keys, key: public}]}}
    - {<<: *route, ip_filters: &filters {allow_list: [10.0.0.0/8], deny_list: [10.0.0.1]}}
    - {targetRefs: [{static: {url: "http://a.invalid"}, ip_filters: *filters}]}
