//! kube's errors, as messages that are safe to print.

use std::error::Error;

use kube::client::{AuthError, RustlsTlsError};
use kube::config::{KubeconfigError, LoadDataError};

/// What went wrong, without the layers that repeat it, and without any credential.
pub fn cause(mut error: &(dyn Error + 'static)) -> String {
    loop {
        let known = (error.downcast_ref().and_then(of_client))
            .or_else(|| error.downcast_ref().map(of_kubeconfig))
            .or_else(|| error.downcast_ref().map(of_login));
        match (known, error.source()) {
            (Some(message), _) => return message,
            (None, Some(source)) => error = source,
            (None, None) => return error.to_string(),
        }
    }
}

fn of_client(error: &kube::Error) -> Option<String> {
    Some(match error {
        kube::Error::Api(status) => status.message.clone(),
        // Its URL may hold a password.
        kube::Error::ProxyProtocolUnsupported { .. }
        | kube::Error::ProxyProtocolDisabled { .. } => {
            "the proxy's URL must start with http://, https:// or socks5://".to_owned()
        }
        kube::Error::RustlsTls(RustlsTlsError::InvalidIdentityPem(_)) => {
            "the user's client key or certificate is not valid PEM".to_owned()
        }
        _ => return None,
    })
}

fn of_kubeconfig(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(error) => match error.location() {
            Some(place) => {
                format!("it is malformed at line {}, column {}", place.line(), place.column())
            }
            None => "it is malformed".to_owned(),
        },
        KubeconfigError::ReadConfig(error, _) => error.to_string(),
        KubeconfigError::LoadContext(name) => format!("it has no context {name:?}"),
        // The key itself may have been written in place of its path.
        KubeconfigError::LoadClientKey(LoadDataError::ReadFile(error, _)) => {
            format!("cannot read the file that client-key names: {error}")
        }
        KubeconfigError::LoadClientKey(LoadDataError::DecodeBase64(_)) => {
            "client-key-data is not base64".to_owned()
        }
        other => {
            let mut message = other.to_string();
            let source = other.source().map(ToString::to_string);
            if let Some(source) = source.filter(|source| !message.contains(source)) {
                message = format!("{message}: {source}");
            }
            message
        }
    }
}

fn of_login(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => {
            format!("the credential plugin {cmd} ended with {}", out.status)
        }
        AuthError::AuthExecParse(_) => {
            "the credential plugin did not print an ExecCredential".to_owned()
        }
        // The token itself may have been written in place of its path.
        AuthError::ReadTokenFile(error, _) => format!("cannot read the token's file: {error}"),
        other => other.to_string(),
    }
}
