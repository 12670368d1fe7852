---

apiVersion: v1
kind: List
items:
   -
      metadata: &a0
          name: exporter
      spec:
          selector:
            matchLabels:
               app: exporter
          template:
            spec: {containers: [ {livenessProbe: {httpGet: {port: 9100}}, args: [ '--web.listen-address=:9101'], ports: [ {containerPort: 9100, name: metrics, hostPort: 9100}], name: exporter, readinessProbe: {httpGet: {port: 9100}}, image: "prom/node-exporter:v1.5.0"}], hostNetwork: true}
            metadata:
              annotations:
                 prometheus.io/port: '9100'
                 prometheus.io/scrape: 'true'
              labels:
                 app: exporter
      apiVersion: apps/v1
      kind: DaemonSet
   -
      kind: Service
      metadata: {<<: *a0 }
      apiVersion: v1
      spec:
         ports:
           -
             name: metrics
             port: 80
             targetPort: 9100
         selector:
           app: exporter
