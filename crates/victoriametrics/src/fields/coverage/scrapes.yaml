surroundings:
- {apiVersion: &vm operator.victoriametrics.com/v1beta1, kind: VMServiceScrape, metadata: &other {name: b, namespace: other},
   spec: {namespaceSelector: {any: true}, endpoints: [{port: a}]}}
- {apiVersion: *vm, kind: VMPodScrape, metadata: *other, spec: {podMetricsEndpoints: [{port: a}]}}
- {apiVersion: *vm, kind: VMNodeScrape, metadata: *other, spec: {bearerTokenFile: /token}}
- {apiVersion: *vm, kind: VMStaticScrape, metadata: *other, spec: {targetEndpoints: [{targets: ["a:1"]}]}}
- {apiVersion: *vm, kind: VMProbe, metadata: *other, spec: {vmProberSpec: {url: "a:1"}, targets: {staticConfig: {targets: [a]}}}}
- {apiVersion: *vm, kind: VMScrapeConfig, metadata: *other, spec: {}}

samples:
  inlineScrapeConfig: ["- {job_name: a}"]
