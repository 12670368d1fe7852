//! `syslogSpec`: listeners that take logs as syslog.

use portwarden_workload::{InputKind, Transport};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    component::{Component, Port, Row, if_true},
    config::{SecretKey, Text},
    context::Context,
};

const MAX_LISTENERS: usize = 16;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Syslog {
    tcp_listeners: Vec<TcpListener>,
    udp_listeners: Vec<Listener>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Listener {
    listen_port: Text,
    /// This and the next two are JSON lists of names.
    stream_fields: String,
    ignore_fields: String,
    decolorize_fields: String,
    #[serde(rename = "tenantID")]
    tenant_id: Text,
    compress_method: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct TcpListener {
    #[serde(flatten)]
    listener: Listener,
    tls_config: Option<ServerTls>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(rename = "SyslogTls")]
struct ServerTls {
    cert_secret: SecretKey,
    cert_file: String,
    key_secret: SecretKey,
    key_file: String,
}

impl Syslog {
    pub fn apply(&self, context: &mut Context, program: &mut Component) {
        let tcp: Vec<_> = self.tcp_listeners.iter().map(|tcp| &tcp.listener).collect();
        listen(context, program, Transport::Tcp, &tcp);
        listen(context, program, Transport::Udp, &Vec::from_iter(&self.udp_listeners));
        let rows: Vec<_> = self
            .tcp_listeners
            .iter()
            .map(|tcp| tls_flags(program, tcp.tls_config.as_ref()))
            .collect();
        program.flags.list_rows("syslog", &rows, &[("tls", "false")]);
    }
}

fn listen(
    context: &mut Context,
    program: &mut Component,
    protocol: Transport,
    listeners: &[&Listener],
) {
    let word = if protocol == Transport::Tcp { "tcp" } else { "udp" };
    let (field, flag) = (
        format!("{}/syslogSpec/{word}Listeners", program.field),
        format!("syslog.listenAddr.{word}"),
    );
    if listeners.len() > MAX_LISTENERS {
        return context.invalid(
            field,
            format!("it has more than {MAX_LISTENERS} entries"),
            "use fewer",
        );
    }
    if !listeners.is_empty() && program.flags.get(&flag).is_some() {
        return context.invalid(field, format!("extraArgs has {flag} too"), "keep one of the two");
    }
    let mut addresses = Vec::new();
    for (index, Listener { listen_port, .. }) in listeners.iter().enumerate() {
        let port = Port::new(
            &format!("syslog-{word}-{index}"),
            &listen_port.0,
            format!("{field}/{index}/listenPort"),
        );
        addresses.push(port.variable());
        program.ports.push(Port { protocol, ..port });
    }
    program.flags.set(&flag, addresses.join(","));
    let rows: Vec<_> = listeners.iter().map(|listener| listener.flags()).collect();
    for (column, (name, _)) in rows.first().into_iter().flatten().enumerate() {
        program.flags.list(
            &format!("syslog.{name}.{word}"),
            rows.iter().map(|row| row[column].1.clone()),
            "",
        );
    }
}

impl Listener {
    fn flags(&self) -> Row {
        vec![
            ("streamFields", self.stream_fields.clone()),
            ("ignoreFields", self.ignore_fields.clone()),
            ("decolorizeFields", self.decolorize_fields.clone()),
            ("tenantID", self.tenant_id.0.clone()),
            ("compressMethod", self.compress_method.clone()),
        ]
    }
}

fn tls_flags(program: &mut Component, tls: Option<&ServerTls>) -> Row {
    let mut path = |file: &String, key: &SecretKey| {
        if file.is_empty() && key.is_set() {
            program.file(InputKind::Secret, key)
        } else {
            file.clone()
        }
    };
    let paths = tls
        .map(|tls| [path(&tls.cert_file, &tls.cert_secret), path(&tls.key_file, &tls.key_secret)]);
    let [certificate, key] = paths.unwrap_or_default();
    vec![("tls", if_true(tls.is_some())), ("tlsCertFile", certificate), ("tlsKeyFile", key)]
}
