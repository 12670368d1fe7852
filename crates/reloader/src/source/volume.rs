//! Reading and watching mounted directories.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures::{Stream, stream};
use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use sha2::{Digest as _, Sha256};
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    config::Config,
    report::{Digest, ReportKey},
};

/// The kubelet fills a new directory and then points this link at it.
const DATA_LINK: &str = "..data";
const DEBOUNCE: Duration = Duration::from_millis(100);
/// For when a node has run out of inotify instances, or a file system sends no events.
const POLL_INTERVAL: Duration = Duration::from_secs(10);
/// Also ends a loop of links.
const MAX_DEPTH: u8 = 8;

/// Reads one version of a volume's top directory, even while the kubelet replaces it.
pub fn read(dir: &Path) -> io::Result<Config> {
    read_to_depth(dir, 0)
}

/// The same with the files further down, each under its path.
pub fn read_tree(dir: &Path) -> io::Result<Config> {
    read_to_depth(dir, MAX_DEPTH)
}

fn read_to_depth(dir: &Path, depth: u8) -> io::Result<Config> {
    let version = || fs::read_link(dir.join(DATA_LINK)).unwrap_or_default();
    loop {
        let before = version();
        let config = files(&dir.join(&before), depth).map(Config::from_iter);
        if version() == before {
            return config;
        }
    }
}

fn files(dir: &Path, depth: u8) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut all = Vec::new();
    for (name, path) in entries(dir)? {
        if path.is_file() {
            all.push((name, fs::read(path)?));
        } else if path.is_dir() && depth > 0 {
            let below = files(&path, depth - 1)?.into_iter();
            all.extend(below.map(|(rest, content)| (format!("{name}/{rest}"), content)));
        }
    }
    Ok(all)
}

/// The key in the operator's Secret, if that is mounted at `dir`.
pub fn report_key(dir: &Path) -> Option<ReportKey> {
    ReportKey::from_bytes(&fs::read(dir.join(ReportKey::ENTRY)).ok()?)
}

/// Changes whenever a file under `dirs` does. A directory that is missing counts as empty.
pub fn fingerprint(dirs: &[PathBuf]) -> Digest {
    let mut digests = Vec::new();
    let mut unvisited: Vec<_> = dirs.iter().map(|dir| (dir.clone(), 0)).collect();
    while let Some((dir, depth)) = unvisited.pop() {
        for (_, path) in entries(&dir).into_iter().flatten() {
            if path.is_file() {
                // The program may be allowed to read what the reloader is not.
                let digest = digest(&path).unwrap_or_else(|_| modified(&path));
                digests.push((path.to_string_lossy().into_owned(), digest));
            } else if depth < MAX_DEPTH {
                unvisited.push((path, depth + 1));
            }
        }
    }
    Digest::of(digests)
}

/// A directory's entries without the kubelet's own, whose names start with two dots.
fn entries(dir: &Path) -> io::Result<impl Iterator<Item = (String, PathBuf)> + use<>> {
    let entries = fs::read_dir(dir)?.collect::<io::Result<Vec<_>>>()?.into_iter();
    let named =
        entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
    Ok(named.filter(|(name, _)| !name.starts_with("..")))
}

fn digest(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), [0; 8192]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().to_vec()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

fn modified(path: &Path) -> Vec<u8> {
    format!("{:?}", fs::metadata(path).and_then(|metadata| metadata.modified()).ok()).into_bytes()
}

/// Says when the directories are worth reading again. Never ends.
pub fn changes(dirs: &[&PathBuf]) -> impl Stream<Item = ()> + use<> {
    let touched = Arc::new(Notify::new());
    // They were last read before this watch began.
    touched.notify_one();
    let waker = Arc::clone(&touched);
    let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
    let mut watcher = RecommendedWatcher::new(move |_| waker.notify_one(), config);
    match &mut watcher {
        Err(error) => tracing::warn!(%error, "cannot watch directories; polling them"),
        Ok(watcher) => {
            for dir in dirs {
                if let Err(error) = watcher.watch(dir, RecursiveMode::Recursive) {
                    tracing::warn!(dir = %dir.display(), %error, "cannot watch the directory; polling it");
                }
            }
        }
    }
    stream::unfold((touched, watcher), |(touched, watcher)| async move {
        if timeout(POLL_INTERVAL, touched.notified()).await.is_ok() {
            sleep(DEBOUNCE).await;
        }
        Some(((), (touched, watcher)))
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn the_fingerprint_follows_content_and_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let dirs = [dir.path().to_owned(), dir.path().join("missing")];
        let file = dir.path().join("nested/rules.yaml");
        fs::create_dir(dir.path().join("nested")).unwrap();
        symlink(".", dir.path().join("loop")).unwrap();
        fs::write(&file, "one").unwrap();
        let first = fingerprint(&dirs);

        fs::write(&file, "one").unwrap();
        fs::write(dir.path().join("..2026_01_01"), "the kubelet's").unwrap();
        assert_eq!(fingerprint(&dirs), first);

        fs::write(&file, "two").unwrap();
        assert_ne!(fingerprint(&dirs), first);
    }
}
