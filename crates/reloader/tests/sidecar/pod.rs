//! A pod's directories, and the reloader's two containers.

use std::{
    fmt::Debug,
    fs,
    net::{IpAddr, SocketAddr, TcpListener},
    os::unix::fs::symlink,
    path::PathBuf,
    time::Duration,
};

use clap::{Args as _, Command, FromArgMatches};
use portwarden_reloader::{
    Args,
    report::{ConfigHash, Digest, ReportKey},
    run,
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinHandle,
    time::{Instant, sleep},
};

pub const KEY: &str = "app.yaml";

pub fn hash(content: impl AsRef<[u8]>) -> ConfigHash {
    report_key().hash(Digest::of([(KEY, content)]))
}

pub fn report_key() -> ReportKey {
    ReportKey::from_bytes(&[7; 32]).unwrap()
}

/// Waits until what `look` sees is `good`, and returns that.
pub async fn until<T: Debug>(look: impl AsyncFn() -> T, good: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + Duration::from_mins(1);
    loop {
        let seen = look().await;
        if good(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "gave up; last saw {seen:#?}");
        sleep(Duration::from_millis(20)).await;
    }
}

pub fn free_address(ip: &str) -> SocketAddr {
    TcpListener::bind((ip.parse::<IpAddr>().unwrap(), 0)).unwrap().local_addr().unwrap()
}

pub struct Pod {
    root: TempDir,
}

impl Pod {
    /// A pod whose init container has written `content`.
    pub async fn start(content: &str) -> Self {
        let pod = Self::mounting(content);
        pod.init().await.unwrap();
        pod
    }

    pub fn mounting(content: impl AsRef<[u8]>) -> Self {
        let pod = Self { root: tempfile::tempdir().unwrap() };
        pod.mount("source", content);
        fs::create_dir(pod.path("operator")).unwrap();
        fs::write(pod.path("operator/key"), report_key().as_bytes()).unwrap();
        pod
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Updates a volume as the kubelet does.
    pub fn mount(&self, volume: &str, content: impl AsRef<[u8]>) {
        let volume = self.path(volume);
        fs::create_dir_all(&volume).unwrap();
        let version =
            tempfile::Builder::new().prefix("..version").tempdir_in(&volume).unwrap().keep();
        fs::write(version.join(KEY), content).unwrap();
        let old = fs::read_link(volume.join("..data"));
        symlink(version.file_name().unwrap(), volume.join("..data_tmp")).unwrap();
        fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
        match old {
            Ok(old) => fs::remove_dir_all(volume.join(old)).unwrap(),
            Err(_) => symlink(format!("..data/{KEY}"), volume.join(KEY)).unwrap(),
        }
    }

    pub fn output(&self) -> String {
        fs::read_to_string(self.path("output").join(KEY)).unwrap()
    }

    pub async fn init(&self) -> anyhow::Result<()> {
        run(self.args("--once")).await
    }

    pub fn sidecar(&self, flags: &str) -> Sidecar {
        self.sidecar_at(free_address("127.0.0.1"), flags)
    }

    pub fn sidecar_at(&self, address: SocketAddr, flags: &str) -> Sidecar {
        let args = self.args(&format!("--listen-address={address} {flags}"));
        Sidecar { address, task: tokio::spawn(async { run(args).await.unwrap() }) }
    }

    /// `%` in `flags` stands for the pod's directory.
    pub fn args(&self, flags: &str) -> Args {
        let line = format!(
            "reloader --source-dir=%/source --output-dir=%/output --state-dir=%/state \
             --operator-dir=%/operator {flags}"
        );
        let words = line
            .split_whitespace()
            .map(|word| word.replace('%', self.root.path().to_str().unwrap()));
        let matches = Args::augment_args(Command::new("reloader")).try_get_matches_from(words);
        Args::from_arg_matches(&matches.unwrap_or_else(|error| panic!("{error}"))).unwrap()
    }
}

pub struct Sidecar {
    pub address: SocketAddr,
    task: JoinHandle<()>,
}

impl Sidecar {
    pub async fn shows(&self, sample: &str) {
        let line = format!("\nportwarden_reloader_{sample}\n");
        until(async || get(self.address, "/metrics").await, |page| page.contains(&line)).await;
    }

    /// Waits for a counter to leave 0.
    pub async fn counts(&self, series: &str) {
        let counted = |page: &String| {
            let prefix = format!("portwarden_reloader_{series} ");
            page.lines().filter_map(|line| line.strip_prefix(&prefix)).any(|count| count != "0")
        };
        until(async || get(self.address, "/metrics").await, counted).await;
    }

    pub async fn runs(&self, content: &str) {
        self.shows(&format!("config_info{{hash=\"{}\"}} 1", hash(content))).await;
    }

    pub async fn kill(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}

/// The whole response, or the error.
pub async fn get(address: SocketAddr, path: &str) -> String {
    let mut response = String::new();
    let exchange = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).await?;
        stream.read_to_string(&mut response).await
    };
    exchange.await.map_or_else(|error| error.to_string(), |_| response)
}
