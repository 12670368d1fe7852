apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {name: nodes}
spec:
  daemonSetMode: true
  selectAllByDefault: true
  scrapeInterval: 30s
  remoteWrite: [{url: "http://store:8429/api/v1/write"}]
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMPodScrape
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: In, values: [a, b]}]}
  podMetricsEndpoints:
  - port: http
    interval: 20s
    scrapeTimeout: 5s
    max_scrape_size: 1MiB
    proxyURL: socks5://proxy.invalid:1080
    vm_scrape_params: {headers: ["X-Team: a"]}
    relabelConfigs: [{sourceLabels: [a], regex: "(.+)", targetLabel: c, if: '{a="x"}'}]
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMStaticScrape
metadata:
  name: etcd
  annotations: {portwarden.dev/node-selector: "role=control-plane,zone!=a,ssd,!spot"}
spec:
  targetEndpoints: [{targets: ["127.0.0.1:2381"]}]
