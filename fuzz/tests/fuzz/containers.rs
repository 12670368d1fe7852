//! What a container is told: shell scripts, flags, variables and config files.

use portwarden_check::{Facts, Settings};
use portwarden_fuzz::Target;
use serde_json::{Value, json};

use crate::{assert_places_exist, source};

/// A container with these further fields, in a pod that mounts `files` and is dialled on port 80.
fn check(mut container: Value, files: &Value) -> String {
    container["name"] = json!("app");
    container["ports"] = json!([{"containerPort": 80}]);
    container["livenessProbe"] = json!({"httpGet": {"port": 80}});
    container["volumeMounts"] = json!([{"name": "files", "mountPath": "/etc/app"}]);
    let volume = json!({"name": "files", "configMap": {"name": "files"}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"},
        "spec": {"containers": [container], "volumes": [volume]}});
    let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "files"}, "data": files});
    let source = source(format!("{pod}\n{config_map}").as_bytes()).unwrap();
    let settings = Settings::default();
    let facts = Facts::gather(&source.read().objects, &settings);
    let findings = facts.findings(&settings);
    assert_places_exist(&findings, &source);
    let listening = facts.listening();
    assert!(
        listening
            .iter()
            .filter_map(|listener| listener.span)
            .all(|span| source.slice(span).is_some())
    );
    format!("{findings:?} {listening:?} {:?}", facts.unknowns().collect::<Vec<_>>())
}

portwarden_fuzz::targets!(shell_scripts, flags_and_variables, config_files);

fn shell_scripts() -> Target {
    let seeds = [
        "set -e\nexport PORT=${PORT:-8080} HOST='127.0.0.1'\nexec tini -- app --listen \"$HOST:$PORT\" \"$@\"\n",
        "if [ -f /a ]; then app -p 81 & else sh -c 'app --bind=[::1]:82'; fi 2>&1 | tee `date`.log # done\n",
        "cat > /tmp/a <<-EOF\nport $(id -u)\nEOF\ngosu app /etc/app/run.sh \\\n  --port=$((A + 1)) ${A}0\n",
        "case $A in *) curl -h localhost -p 8081 http://127.0.0.1:8082/ready;; esac && env B=$A$A app :$B",
    ];
    Target::text(seeds, |script| {
        let container = json!({"image": "app", "command": ["sh", "-c", script],
            "env": [{"name": "A", "value": "90"}],
            "readinessProbe": {"exec": {"command": ["sh", "-c", script]}}});
        check(container, &json!({"run.sh": script}))
    })
}

/// The first line is the image. A later one is a variable if it starts with a capital, and else an argument.
fn flags_and_variables() -> Target {
    let seeds = [
        "prom/node-exporter:v1@sha256:00\nPORT=9101\n--web.listen-address=[$(POD_IP)]:$(PORT)\n--no-a\n$$(PORT)",
        "app\nAPP_HOST=0.0.0.0\nJAVA_OPTS=-Dserver.port=81 -Xmx1g\nDB_HOST=db\nDB_PORT=5432\n--upstream\nhttp://localhost:82/",
        "mirror:5000/etcd\n--listen-client-urls=http://127.0.0.1:2379,https://[::]:2380\n--metrics-enabled=false",
        "app\nASPNETCORE_URLS=http://+:83\nA=ENC[a]\n--metrics-bind-address=8080\n--bind udp://:53\n-p\n77777\nhttp://a.b.svc:84",
    ];
    Target::text(seeds, |text| {
        let mut lines = text.split('\n');
        let image = lines.next();
        let (variables, args): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.starts_with(char::is_uppercase));
        let env = variables.iter().filter_map(|line| line.split_once('='));
        let env: Value = env.map(|(name, value)| json!({"name": name, "value": value})).collect();
        check(json!({"image": image, "args": args, "env": env}), &json!({}))
    })
}

/// The first line is the file's name.
fn config_files() -> Target {
    let seeds = [
        "nginx.conf\nupstream a { server 127.0.0.1:81; }\nserver {\n  listen [::]:${PORT} ipv6only=off; # b\n  location / { proxy_pass http://a; }\n}",
        "Corefile\n(a) {\n}\n.:5353 tls://b:853 {\n  bind 127.0.0.1 ::1\n  health :{$PORT}\n  ready\n  prometheus\n}",
        "app.toml\n[server]\nlisten = [\"127.0.0.1:81\", \":82\"] # a\n[[metrics]]\nport = 83\nenabled = false",
        "app.hcl\nlistener \"tcp\" {\n  address = \"0.0.0.0:8200\"\n}\n// a",
        "haproxy.cfg\nlisten stats\n  bind :::81 ssl, :82\nport 6379\n; a",
        "app.yaml\nreceivers:\n  otlp: &a {grpc: {}, http: {endpoint: \"${env:HOST:-localhost}:4318\"}}\nports: [81, *a]\nbind: >\n  :82",
        "app.json\n{\"server\": {\"host\": \"127.0.0.1\", \"port\": 81, \"protocol\": \"udp\", \"a\": \"\\u00e9:82\"}}",
        "app.properties\nserver.port: $(PORT)\nmanagement.server.address=localhost",
        "port\n8080\n",
    ];
    Target::text(seeds, |text| {
        let (name, content) = text.split_once('\n').unwrap_or(("app.conf", text));
        let container = json!({"image": "app", "env": [{"name": "PORT", "value": "90"}]});
        check(container, &json!({name: content}))
    })
}
