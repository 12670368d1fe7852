apiVersion: portwarden.dev/v1alpha1
kind: Workload
metadata: {name: web}
spec:
  mode: StatefulSet
  replicas: 3
  listeners:
  - {name: http, address: ":8080", probes: {readiness: {path: /ok}}, service: {port: 80}, metrics: {interval: 15s}}
  - {name: peer, address: "[$(POD_IP)]:7000", probes: {liveness: {grpc: {}}}, service: {type: Headless}}
  - {name: admin, addressFrom: {configMapKeyRef: {name: settings, key: admin}}}
  - name: client
    address: 0.0.0.0:2379
    external: {type: NodePort, services: PerReplica, nodePorts: [30070, 30071, 30072]}
    advertise: {hostTemplate: "{pod}-{nodeAddressHash}", domain: example.com}
  - name: public
    address: ":9000"
    external: {type: LoadBalancer, services: PerReplica, port: 443, sourceRanges: [192.0.2.0/24], externalDns: true}
    advertise: {hosts: [a.example.com, b.example.com, c.example.com]}
  config:
    secret: web
    mountPath: /etc/web
    reload: {listener: http, confirm: {metric: reload_ok}, watchVolumes: [rules]}
  disruptionBudget: {}
  rollout: {maxUnavailable: 50%, gate: {listener: http, path: /recovered}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {resources: {requests: {storage: 1Gi}}}}]
  template:
    spec:
      volumes: [{name: rules, configMap: {name: settings}}]
      containers: [{name: web, image: "web:1", args: ["--listen=$(LISTENER_HTTP_ADDRESS)"]}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {admin: "127.0.0.1:9001"}
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {web.toml: "listen = '$(LISTENER_HTTP_ADDRESS)'\n"}
