apiVersion: v1
kind: Service
metadata: {name: idle, namespace: kube-system}
spec:
  selector: {app: idle}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: idle, namespace: kube-system}
spec:
  selector: {matchLabels: {app: idle}}
  template:
    metadata: {labels: {app: idle}}
    spec:
      containers:
      - name: idle
        image: local/idle-webhook:1
        args: [idle.kube-system.svc]
        readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 5}
