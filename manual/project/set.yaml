apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  annotations: {portwarden.dev/canary-seconds: "0"}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
      - name: db
        image: db:1
        command: [httpd, -f, -p, "8080"]
        ports: [{name: http, containerPort: 8080}]
