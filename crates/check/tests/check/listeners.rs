//! Listeners of programs that are in no catalogue.

use portwarden_check::Listening;

use crate::support::{containers, deployment, facts, object, report, web, with_file};

/// The listeners that are more than declared, as `HOST:PORT/PROTOCOL`.
fn found(yaml: &str) -> String {
    let facts = facts(yaml);
    let bound = facts.listening().into_iter().filter(|listening| !listening.origin.is_empty());
    let show = |Listening { host, port, protocol, .. }| {
        let host = host.map_or("?".to_owned(), ToString::to_string);
        format!("{host}:{port}/{protocol}").replace("/TCP", "")
    };
    let mut found: Vec<_> = bound.map(show).collect();
    found.sort();
    found.join(" ")
}

#[track_caller]
fn each(table: &[(&str, &str)], manifest: impl Fn(&str) -> String) {
    let wrong = table.iter().map(|(input, expected)| (input, expected, found(&manifest(input))));
    let wrong: Vec<_> = wrong.filter(|(_, expected, found)| *expected != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn flags() {
    let table = [
        ("--listen=:80", ":80"),
        ("-httpListenAddr 127.0.0.1:8429", "127.0.0.1:8429"),
        ("--host 0.0.0.0 --port 8000", "0.0.0.0:8000"),
        ("--bind-address=127.0.0.1 --secure-port=10257", "127.0.0.1:10257"),
        ("--bind-address=fd00::1:2 --port=80", "[fd00::1:2]:80"),
        ("--metrics-addr=[::1]:9000", "[::1]:9000"),
        ("--web.listen-address=[0.0.0.0]:9100", "0.0.0.0:9100"),
        ("--entry.address=:443/udp", ":443/UDP"),
        ("--statsd.listen-udp=:9125", ":9125/UDP"),
        (
            "--listen-client-urls=http://127.0.0.1:2379,http://[::1]:2379",
            "127.0.0.1:2379 [::1]:2379",
        ),
        ("-Dserver.port=8081", ":8081"),
        ("runserver 0.0.0.0:8000", "0.0.0.0:8000"),
        ("--metrics-bind-address=0 --pprof-port=-1 --listen=unix:///run/x.sock", ""),
        ("--metrics-port=9090 --enable-metrics=false", ""),
        ("--metrics-port=9090 --disable-metrics", ""),
        ("--host=db.example.com --port=5432", ""),
        ("--host=localhost --port=5432", ""),
        ("--redis.addr=localhost:6379 --db-port=5432 --kubelet-port=10250", ""),
        ("--advertise-address=0.0.0.0:7946 --upstream=http://0.0.0.0:80", ""),
        ("--listen-backlog=1024 --report=8080 --node-port=30080", ""),
    ];
    each(&table, |args| deployment(&[&format!("args: {:?}", args.split(' ').collect::<Vec<_>>())]));
}

#[test]
fn variables() {
    let table = [
        ("PORT=8080", ":8080"),
        ("SHOP_PORT=8080 SHOP_HOST=127.0.0.1", "127.0.0.1:8080"),
        ("SHOP_PORT=8080 SHOP_HOST=localhost SHOP_LISTEN_ADDRESS=0.0.0.0", "0.0.0.0:8080"),
        ("OTHER_PORT=8080 OTHER_HOST=0.0.0.0", "0.0.0.0:8080"),
        ("ASPNETCORE_URLS=http://+:5000", ":5000"),
        ("JAVA_OPTS=-Dserver.port=8081", ":8081"),
        ("PORT=80 PORT=81", ":81"),
        ("N=90 LISTEN_ADDR=:$(N)90", ":9090"),
        ("LISTEN_ADDR=:$(N) N=9090", ""),
        ("N=9090 LISTEN_ADDR=:$$(N)", ""),
        ("PORT=${PORT}", ""),
        ("DB_PORT=5432 SMTP_PORT=25 BASE_URL=http://localhost:8080", ""),
        ("LISTENER_HTTP_ADDRESS=:80 LISTENER_HTTP_PORT=80", ""),
    ];
    each(&table, |pairs| {
        let pairs = pairs.split(' ').map(|pair| pair.split_once('=').unwrap());
        let env: Vec<_> =
            pairs.map(|(name, value)| format!("{{name: {name:?}, value: {value:?}}}")).collect();
        deployment(&[&format!("env: [{}]", env.join(", "))])
    });
}

#[test]
fn scripts() {
    let table = [
        ("exec app --port \"$N\" 2>&1 >/dev/null", ":81"),
        ("app --listen=\"127.0.0.1:${M:-82}\"", "127.0.0.1:82"),
        ("export M=83; app --listen :$M # --port 1234", ":83"),
        ("ARGS='--port 84'\napp $ARGS", ":84"),
        ("metrics --listen :85 &\nexec tini -- app --port \\\n 86", ":85 :86"),
        ("migrate --port 5432 && app --port 87", ":87"),
        ("cat <<EOF >/tmp/x\napp --port 1234\nEOF\nsleep 1", ""),
        ("until redis-cli --port 6379 ping; do sleep 1; done", ""),
        ("app --port $(cat /port) --listen-metrics `echo :90`", ""),
        ("app '--listen=:$N'", ""),
    ];
    each(&table, |script| {
        deployment(&[&format!("command: [sh, -ec, {script:?}], env: [{{name: 'N', value: '81'}}]")])
    });
}

#[test]
fn files() {
    let table = [
        ("a.yaml|server:\n  http_listen_port: 3100\nclient:\n  port: 9095", ":3100"),
        (
            "a.yaml|servers:\n- {address: 0.0.0.0, port: 81}\n- {address: db, port: 82}",
            "0.0.0.0:81",
        ),
        ("a.yaml|metrics: {enabled: no, port: 9090}", ""),
        ("a.yaml|listen: '127.0.0.1:${N}'", "127.0.0.1:81"),
        ("a.json|{\"http\": {\"bind\": \"127.0.0.1\", \"port\": 82}}", "127.0.0.1:82"),
        ("a.toml|[server]\nlisten = \"[::]:83\" # here\n[database]\nport = 5432", "[::]:83"),
        ("a.ini|[server]\n;http_port = 1\nhttp_port = 84", ":84"),
        ("a.properties|server.port=85\nspring.redis.port=6379", ":85"),
        ("a.conf|bind 127.0.0.1 ::1\nport 86", "127.0.0.1:86"),
        ("a.cfg|frontend f\n  bind *:87 ssl crt /a.pem", ":87"),
        ("a.hcl|listener \"tcp\" {\n  address = \"0.0.0.0:88\"\n}", "0.0.0.0:88"),
        (
            "a.conf|server { listen 89; listen [::]:89; listen 90 udp; }",
            "0.0.0.0:89 0.0.0.0:90/UDP [::]:89",
        ),
        (
            "Corefile|.:91 {\n  ready\n  prometheus 127.0.0.1:92\n  forward . 192.0.2.1:53\n}",
            "127.0.0.1:92 :8181 :91 :91/UDP",
        ),
        ("metrics-listen-address|:93\n", ":93"),
        (
            "a.yaml|scrape_configs:\n- static_configs: [{targets: ['0.0.0.0:94', 'localhost:95']}]",
            "",
        ),
    ];
    each(&table, |file| {
        let (name, text) = file.split_once('|').unwrap();
        with_file(name, text, "env: [{name: 'N', value: '81'}]")
    });
}

#[test]
fn a_mounted_script_is_read_when_it_is_run() {
    let script = "#!/bin/sh\nexec app --port 81";
    assert_eq!(found(&with_file("run.sh", script, "command: [/etc/shop/run.sh]")), ":81");
    assert_eq!(found(&with_file("run.sh", script, "command: [sh, /etc/shop/run.sh]")), ":81");
    assert_eq!(found(&with_file("run.sh", script, "command: [app]")), "");
}

#[test]
fn env_goes_before_env_from_and_the_origin_says_so() {
    let settings = object("v1", "ConfigMap", "settings", "data: {PORT: '80', other: '81'}");
    let from = "envFrom: [{configMapRef: {name: settings}}]";
    let key = "env: [{name: PORT, valueFrom: {configMapKeyRef: {name: settings, key: other}}}]";
    assert_eq!(found(&(deployment(&[from]) + &settings)), ":80");
    let facts =
        facts(&(deployment(&[&format!("{from}, {key}, args: ['--listen=:$(PORT)']")]) + &settings));
    let origins: Vec<_> = facts
        .listening()
        .iter()
        .map(|listening| (listening.port.get(), listening.origin.join(", ")))
        .collect();
    assert_eq!(
        origins,
        [(81, "flag --listen, variable PORT, key other of ConfigMap settings".to_owned())]
    );
}

#[test]
fn native_sidecars_count_and_finished_init_containers_do_not() {
    let init = "initContainers: [{name: a, image: a, args: [--port=81]}, {name: b, image: b, args: [--port=82], restartPolicy: Always}]";
    assert_eq!(found(&web(&format!("{init}, {}", containers(&[""])))), ":82");
}

#[test]
fn what_cannot_be_read_is_listed() {
    let secret = object("v1", "Secret", "s", "data: {k: 'ENC[AES256_GCM,data:AA==]'}");
    let fields = "args: ['--listen=:${P}'], envFrom: [{configMapRef: {name: gone}}], \
        env: [{name: PORT, valueFrom: {secretKeyRef: {name: s, key: k}}}]";
    let patch = object("apps/v1", "Deployment", "patch", "spec: {replicas: 2}");
    let unknowns: Vec<_> = facts(&[secret, deployment(&[fields]), patch].concat())
        .unknowns()
        .map(ToString::to_string)
        .collect();
    let expected = [
        "ConfigMap gone is not in the input",
        "the value of flag --listen is templated",
        "the value of variable PORT is encrypted",
        "the pod template is incomplete",
    ];
    assert_eq!(unknowns, expected);
}

#[test]
fn of_a_secret_only_a_port_number_is_shown() {
    // The first is `127.0.0.77:81`.
    let secret = object(
        "v1",
        "Secret",
        "s",
        "data: {LISTEN: MTI3LjAuMC43Nzo4MQ==}, \
        stringData: {METRICS_BIND_ADDRESS: 'hunter2:77777', X_OPTS: '--hunter2-listen=127.0.0.77:82'}",
    );
    let fields = "envFrom: [{secretRef: {name: s}}], livenessProbe: {tcpSocket: {port: 81}}, readinessProbe: {tcpSocket: {port: 82}}";
    let yaml = secret + &deployment(&[fields]);
    let shown = format!("{}{:?}", report(&yaml), facts(&yaml).listening());
    assert_eq!(shown.matches("[loopback-unreachable]").count(), 2, "{shown}");
    assert!(shown.contains("[invalid-listen-address]"), "{shown}");
    for secret in ["hunter2", "0.77", "77777", "MTI3", "Secret/s"] {
        assert!(!shown.contains(secret), "{secret} in {shown}");
    }
}
