//! The parts of the test cluster that are our own, and that other tests rely on.

use anyhow::ensure;
use portwarden_e2e::{Pod, Test, cluster, eventually};

const WEB: &str = r"
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  hostname: first
  subdomain: peers
  terminationGracePeriodSeconds: 1
  containers:
  - {name: web, image: 'local/busybox:1', args: [-c, 'echo hello >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: peers}
spec: {selector: {app: web}, clusterIP: None}
";

#[test]
#[ignore = "needs the test cluster: cargo xtask test"]
fn names_come_and_go_with_services() {
    let t = Test::start();
    let recording = t.record("pods", "app=web");
    t.apply(WEB);
    let pod = t.ready_pods("app=web", 1).remove(0);

    let fetch = |host: &str| t.exec("web", "web", &format!("wget -q -O- http://{host}/"));
    for host in ["web", "peers:8080", "first.peers:8080"] {
        assert_eq!(eventually(&format!("{host} answers"), || fetch(host)), "hello\n");
    }
    assert_eq!(
        cluster::http_get(cluster::CONTROL_PLANE, &format!("http://{}:8080/", pod.ip)).unwrap(),
        "hello\n"
    );

    t.delete("service/peers");
    eventually("the name is gone", || {
        let answer = fetch("first.peers:8080");
        ensure!(
            answer.as_ref().is_err_and(|error| error.to_string().contains("bad address")),
            "{answer:?}"
        );
        Ok(())
    });

    let states = recording.states();
    assert!(states[0].is_empty() && !Pod::from(&states[1][0]).ready);
    assert_eq!(Pod::from(&states.last().unwrap()[0]), pod);
}
