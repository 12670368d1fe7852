//! Programs that ask more of their caller than a connection.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::{Arc, mpsc},
};

use portwarden_model::base64;
use rustls::{
    RootCertStore, ServerConfig, ServerConnection, StreamOwned, server::WebPkiClientVerifier,
};

use crate::pod::Pod;

fn pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", base64::encode(der))
}

#[tokio::test]
async fn the_proxy_header_the_client_certificate_and_the_key_arrive_in_that_order() {
    let pod = Pod::start("one").await;
    let rcgen::CertifiedKey { cert, signing_key } =
        rcgen::generate_simple_self_signed(["app.test".into()]).unwrap();
    let [certificate, key, reload_key] = ["tls.crt", "tls.key", "key"].map(|name| pod.path(name));
    fs::write(&certificate, pem("CERTIFICATE", cert.der())).unwrap();
    fs::write(&key, pem("PRIVATE KEY", &signing_key.serialize_der())).unwrap();
    fs::write(&reload_key, "a&b\n").unwrap();

    #[expect(deprecated, reason = "post-quantum key exchange does not matter here")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut roots = RootCertStore::empty();
    roots.add(cert.der().clone()).unwrap();
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider));
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.unwrap().with_client_cert_verifier(clients.build().unwrap());
    let config = Arc::new(builder.with_single_cert(vec![cert.into()], signing_key.into()).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (sender, calls) = mpsc::channel();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let mut header = [0; 28];
            socket.read_exact(&mut header).unwrap();
            let mut stream =
                StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
            let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
            if let Some(request) =
                lines.take_while(|line| !line.is_empty()).reduce(|first, _| first)
            {
                sender.send((header, request)).unwrap();
                stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
            }
        }
    });

    pod.mount("source", "two");
    let flags = format!(
        "--reload-url=https://{address}/reload --proxy-protocol --client-certificate={} --client-key={} --reload-key-file={}",
        certificate.display(),
        key.display(),
        reload_key.display(),
    );
    pod.sidecar(&flags).runs("two").await;
    let (header, request) = calls.recv().unwrap();
    assert_eq!(header[..24], *b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x7f\0\0\x01\x7f\0\0\x01");
    assert_eq!(header[26..], address.port().to_be_bytes());
    assert_eq!(request, "POST /reload?authKey=a%26b HTTP/1.1");
}
