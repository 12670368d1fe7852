# Listeners that clash with the chart's defaults, which a fix switches off.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: redpanda}
spec:
  chart: {spec: {chart: redpanda, version: 5.7.37}}
  values:
    statefulset: {replicas: 3}
    external: {type: NodePort, domain: example.com, addresses: [$PREFIX_TEMPLATE], prefixTemplate: rp$POD_ORDINAL}
    listeners:
      admin:
        external: {default: {}, ops: {port: 9646, advertisedPorts: [31644]}}
      kafka:
        port: 9092
        external:
          default: {port: 9094}
          public: {port: 9095, advertisedPorts: [31092], authenticationMethod: sasl, tls: {enabled: false}}
      http:
        external:
          proxy: {enabled: true, port: 30082, advertisedPorts: [30082]}
