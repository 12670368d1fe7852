apiVersion: cluster.redpanda.com/v1alpha2
kind: Redpanda
metadata: {name: redpanda, namespace: streams}
spec:
  chartRef: {chartVersion: 25.1.1}
  clusterSpec:
    auth: {sasl: {enabled: true, secretRef: users}}
    tls: {enabled: true, certs: {external: {secretRef: {name: public}}}}
    storage: {persistentVolume: {size: 10Gi}}
    external: {type: LoadBalancer, addresses: [a, b, c], sourceRanges: [192.0.2.0/24], externalDns: {enabled: true}}
    listeners:
      kafka:
        external:
          public: {port: 9094, nodePort: 32000, advertisedPorts: [30092, 30093, 30094], tls: {cert: external}}
      schemaRegistry: {enabled: false}
      rpc: {port: 33145}
