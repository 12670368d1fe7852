apiVersion: v1
kind: Pod
metadata: {name: web-x7k2p}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: web
    image: local/busybox:1
    command: [httpd, -f, -p, "8080"]
    ports: [{name: http, containerPort: 8080}]
