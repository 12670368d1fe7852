//! The command line.

use std::path::PathBuf;

use http::{Method, Uri};
use portwarden_model::{ListenAddress, names};
use rustix::process::Signal;

use crate::output::CopyDir;

/// Write a program's config from a Secret or ConfigMap, and reload the program when it changes
#[derive(Clone, clap::Args)]
#[command(group = clap::ArgGroup::new("mode").required(true).args(["once", "reload_url", "signal"]))]
#[command(group = clap::ArgGroup::new("object").args(["secret", "config_map"]))]
pub struct Args {
    /// The mounted volume of the Secret or ConfigMap
    #[arg(long, value_name = "DIR")]
    pub(crate) source_dir: PathBuf,

    /// Where the program reads its config
    #[arg(long, value_name = "DIR")]
    pub(crate) output_dir: PathBuf,

    /// Where the last good config and the progress outlive a restart
    #[arg(long, value_name = "DIR")]
    pub(crate) state_dir: PathBuf,

    /// The mounted Secret in which the operator keeps the key for reports and the last good config
    #[arg(long, value_name = "DIR")]
    pub(crate) operator_dir: Option<PathBuf>,

    /// Write the config from --source-dir and exit, as an init container
    #[arg(long)]
    pub(crate) once: bool,

    /// Where to serve /health and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = ":8435")]
    pub(crate) listen_address: ListenAddress,

    /// The Secret to follow through the API
    #[arg(long, value_name = "NAME", help_heading = "Source")]
    pub(crate) secret: Option<String>,

    /// The ConfigMap to follow through the API
    #[arg(long, value_name = "NAME", help_heading = "Source")]
    pub(crate) config_map: Option<String>,

    /// A directory that the program reads itself; a change reloads it (repeatable)
    #[arg(long = "watch-dir", value_name = "DIR", help_heading = "Source")]
    pub(crate) watch_dirs: Vec<PathBuf>,

    /// A volume to copy for the program; a change reloads it, and is taken back if rejected (repeatable)
    #[arg(long = "copy-dir", value_name = "FROM=TO", help_heading = "Source")]
    pub(crate) copy_dirs: Vec<CopyDir>,

    /// Reach the API through this file instead of the pod's service account
    #[arg(long, value_name = "FILE", help_heading = "Source")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// Call this URL to reload; an https certificate is not verified
    #[arg(long, value_name = "URL", value_parser = url, help_heading = "Reload")]
    pub(crate) reload_url: Option<Uri>,

    /// The method of that call: POST, GET or PUT
    #[arg(long, value_name = "METHOD", value_parser = method, default_value = "POST", help_heading = "Reload")]
    pub(crate) reload_method: Method,

    /// Begin each connection to the program with a PROXY protocol header, version 2
    #[arg(long, help_heading = "Reload")]
    pub(crate) proxy_protocol: bool,

    /// A PEM certificate chain to show to the program
    #[arg(long, value_name = "FILE", requires = "client_key", help_heading = "Reload")]
    pub(crate) client_certificate: Option<PathBuf>,

    /// The PEM key of that certificate
    #[arg(long, value_name = "FILE", requires = "client_certificate", help_heading = "Reload")]
    pub(crate) client_key: Option<PathBuf>,

    /// Send this signal to reload, such as SIGHUP
    #[arg(long, value_parser = signal, requires = "process", help_heading = "Reload")]
    pub(crate) signal: Option<Signal>,

    /// Signal the oldest process of this name
    #[arg(long, value_name = "NAME", conflicts_with_all = ["once", "reload_url"], help_heading = "Reload")]
    pub(crate) process: Option<String>,

    /// The program's metrics, which hold --confirm-metric
    #[arg(long, value_name = "URL", value_parser = url, requires = "confirm_metric", help_heading = "Reload")]
    pub(crate) confirm_url: Option<Uri>,

    /// A metric that is 1 after an accepted reload and 0 after a rejected one
    #[arg(long, value_name = "NAME", requires = "confirm_url", help_heading = "Reload")]
    pub(crate) confirm_metric: Option<String>,

    /// The longest that a reload takes; after it, an unchanged metric is the verdict
    #[arg(long, value_name = "SECONDS", default_value_t = 10, help_heading = "Reload")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) confirm_timeout: u16,

    #[command(flatten)]
    pub(crate) login: Login,

    /// A downward API file with the pod's annotation portwarden.dev/config-report; turns reports on
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    #[arg(requires_all = ["pod_name", "pod_namespace", "pod_uid"])]
    pub(crate) noted_file: Option<PathBuf>,

    /// The name of this pod
    #[arg(long, env = "POD_NAME", value_name = "NAME", help_heading = "Report")]
    pub(crate) pod_name: Option<String>,

    /// The namespace of this pod and of its Secret or ConfigMap
    #[arg(long, env = "POD_NAMESPACE", value_name = "NAME", help_heading = "Report")]
    pub(crate) pod_namespace: Option<String>,

    /// The UID of this pod
    #[arg(long, env = "POD_UID", value_name = "UID", help_heading = "Report")]
    pub(crate) pod_uid: Option<String>,
}

/// What the program asks of its callers. A value belongs in its variable, as other processes can read a flag.
// It has no `Debug`, so that it cannot reach a log.
#[derive(Clone, clap::Args)]
pub(crate) struct Login {
    /// The user name for HTTP basic authentication with the program
    #[arg(
        long,
        env = names::USERNAME_VARIABLE,
        hide_env_values = true,
        value_name = "NAME",
        help_heading = "Login"
    )]
    pub username: Option<String>,

    /// That user's password
    #[arg(
        long,
        env = names::PASSWORD_VARIABLE,
        hide_env_values = true,
        value_name = "TEXT",
        help_heading = "Login"
    )]
    pub password: Option<String>,

    /// A file that holds the password
    #[arg(long, value_name = "FILE", help_heading = "Login")]
    pub password_file: Option<PathBuf>,

    /// Sent to --reload-url as the query parameter `authKey`
    #[arg(
        long,
        env = names::RELOAD_KEY_VARIABLE,
        hide_env_values = true,
        value_name = "TEXT",
        help_heading = "Login"
    )]
    pub reload_key: Option<String>,

    /// A file that holds that key
    #[arg(long, value_name = "FILE", requires = "reload_url", help_heading = "Login")]
    pub reload_key_file: Option<PathBuf>,

    /// Sent to --confirm-url as the query parameter `authKey`
    #[arg(
        long,
        env = names::CONFIRM_KEY_VARIABLE,
        hide_env_values = true,
        value_name = "TEXT",
        help_heading = "Login"
    )]
    pub confirm_key: Option<String>,

    /// A file that holds that key
    #[arg(long, value_name = "FILE", help_heading = "Login")]
    pub confirm_key_file: Option<PathBuf>,
}

impl Args {
    /// Whether the program's error text could quote a Secret, which any watched directory may be.
    pub(crate) fn is_confidential(&self) -> bool {
        self.config_map.is_none() || !self.watch_dirs.is_empty() || !self.copy_dirs.is_empty()
    }
}

fn url(text: &str) -> Result<Uri, String> {
    let url = text.parse::<Uri>().map_err(|error| error.to_string())?;
    match url.scheme_str() {
        Some("http" | "https") => Ok(url),
        _ => Err("it must start with http:// or https://".to_owned()),
    }
}

fn method(text: &str) -> Result<Method, &'static str> {
    [Method::POST, Method::GET, Method::PUT]
        .into_iter()
        .find(|method| method.as_str().eq_ignore_ascii_case(text))
        .ok_or("it must be POST, GET or PUT")
}

fn signal(text: &str) -> Result<Signal, &'static str> {
    let name = text.to_ascii_uppercase();
    match name.strip_prefix("SIG").unwrap_or(&name) {
        "HUP" => Ok(Signal::HUP),
        "USR1" => Ok(Signal::USR1),
        "USR2" => Ok(Signal::USR2),
        "WINCH" => Ok(Signal::WINCH),
        "INT" => Ok(Signal::INT),
        "QUIT" => Ok(Signal::QUIT),
        "TERM" => Ok(Signal::TERM),
        _ => Err("it must be SIGHUP, SIGUSR1, SIGUSR2, SIGWINCH, SIGINT, SIGQUIT or SIGTERM"),
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, Command};

    use super::*;

    fn refusal(flags: &str) -> Option<String> {
        let line = format!("reloader --source-dir=s --output-dir=o --state-dir=t {flags}");
        let command = Args::augment_args(Command::new("reloader"));
        command.try_get_matches_from(line.split_whitespace()).err().map(|error| error.to_string())
    }

    #[test]
    fn each_mode_parses() {
        for flags in [
            "--once",
            "--reload-url=https://[::1]:1/r --reload-method=put",
            "--signal=hup --process=a",
        ] {
            assert_eq!(refusal(flags), None);
        }
    }

    #[test]
    fn a_bad_command_line_names_its_fault() {
        for (flags, fault) in [
            ("", "--once|--reload-url"),
            ("--signal=SIGHUP", "--process"),
            ("--signal=SIGKILL --process=a", "must be SIGHUP"),
            ("--reload-url=http://a --process=a", "cannot be used with"),
            ("--reload-url=127.0.0.1:80", "must start with http"),
            ("--reload-url=http://a --confirm-metric=m", "--confirm-url"),
            ("--reload-url=http://a --secret=a --config-map=b", "cannot be used with"),
            ("--reload-url=http://a --listen-address=fe80::1:9000", "needs brackets"),
        ] {
            let refusal = refusal(flags).unwrap();
            assert!(refusal.contains(fault), "{flags}: {refusal}");
        }
    }
}
