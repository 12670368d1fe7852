//! `cargo xtask image`: an OCI archive that holds the static binary and nothing else.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use oci_spec::distribution::Reference;
use oci_spec::image::{Arch, MediaType};
use serde_json::{Value, json};

use crate::cargo;

pub const DEFAULT_NAME: &str = concat!("portwarden:", env!("CARGO_PKG_VERSION"));
pub const ENTRYPOINT: &str = "/usr/bin/portwarden";
/// Numeric, so that the kubelet can verify `runAsNonRoot`.
pub const USER: &str = "65532:65532";

/// An image's name with a tag.
#[derive(Clone)]
pub struct Name(Reference);

impl FromStr for Name {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let reference = Reference::from_str(text)?;
        ensure!(reference.digest().is_none(), "a digest cannot be chosen; give a tag");
        Ok(Self(reference))
    }
}

pub struct Image {
    pub archive: PathBuf,
    pub binary: PathBuf,
}

pub fn build_default() -> Result<Image> {
    build(&DEFAULT_NAME.parse()?, None)
}

pub fn build(name: &Name, output: Option<PathBuf>) -> Result<Image> {
    ensure!(cfg!(target_os = "linux"), "the image holds a Linux binary, so it is built on Linux");
    let binary = cargo::static_binary()?;
    let path = output.unwrap_or_else(|| binary.with_extension("tar"));
    let bytes = archive(name, &std::fs::read(&binary)?)?;
    std::fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Image { archive: path, binary })
}

/// The same name and binary always give the same bytes. The layer is left for the registry client to compress.
fn archive(name: &Name, binary: &[u8]) -> Result<Vec<u8>> {
    let layer = tar(
        &[("usr/", &[]), ("usr/bin/", &[]), (ENTRYPOINT.trim_start_matches('/'), binary)],
        0o755,
    )?;
    let layer = Blob::new(&MediaType::ImageLayer, layer);
    let config = Blob::new(&MediaType::ImageConfig, canonical(config(&layer)));
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MediaType::ImageManifest,
        "config": config.descriptor,
        "layers": [layer.descriptor],
    });
    let mut manifest = Blob::new(&MediaType::ImageManifest, canonical(manifest));

    // containerd and Docker read the name from the first annotation, podman and skopeo from the second.
    let name = name.0.whole();
    manifest.descriptor["annotations"] =
        json!({"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name});
    let index = json!({"schemaVersion": 2, "mediaType": MediaType::ImageIndex, "manifests": [manifest.descriptor]});
    // Docker's classic image store reads only this file.
    let for_docker = json!([{"Config": config.path, "RepoTags": [name], "Layers": [layer.path]}]);

    let files: [(&str, &[u8]); _] = [
        ("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#),
        ("index.json", &canonical(index)),
        ("manifest.json", &canonical(for_docker)),
        (&manifest.path, &manifest.bytes),
        (&config.path, &config.bytes),
        (&layer.path, &layer.bytes),
    ];
    tar(&files, 0o644)
}

fn config(layer: &Blob) -> Value {
    let labels = json!({
        "org.opencontainers.image.title": "Portwarden",
        "org.opencontainers.image.version": env!("CARGO_PKG_VERSION"),
        "org.opencontainers.image.licenses": env!("CARGO_PKG_LICENSE"),
    });
    json!({
        "os": "linux",
        "architecture": Arch::default(),
        "config": {"User": USER, "Entrypoint": [ENTRYPOINT], "Env": ["PATH=/usr/bin"], "Labels": labels},
        "rootfs": {"type": "layers", "diff_ids": [layer.descriptor["digest"]]},
    })
}

struct Blob {
    descriptor: Value,
    path: String,
    bytes: Vec<u8>,
}

impl Blob {
    fn new(media_type: &MediaType, bytes: Vec<u8>) -> Self {
        let hex = sha256(&bytes);
        let descriptor = json!({"mediaType": media_type, "size": bytes.len(), "digest": format!("sha256:{hex}")});
        Self { descriptor, path: format!("blobs/sha256/{hex}"), bytes }
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    portwarden_model::hash::hex_prefix(bytes, 64)
}

fn canonical(mut value: Value) -> Vec<u8> {
    value.sort_all_objects();
    value.to_string().into_bytes()
}

/// Entries owned by root and dated 1970; a path that ends in a slash is a directory.
fn tar(entries: &[(&str, &[u8])], mode: u32) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(Vec::new());
    for &(path, bytes) in entries {
        let mut header = tar::Header::new_ustar();
        header.set_entry_type(if path.ends_with('/') {
            tar::EntryType::Directory
        } else {
            tar::EntryType::Regular
        });
        header.set_size(bytes.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        tar.append_data(&mut header, path, bytes)?;
    }
    Ok(tar.into_inner()?)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::io::Read;

    use super::*;

    fn unpack(bytes: &[u8]) -> BTreeMap<String, Vec<u8>> {
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(bytes).entries().unwrap() {
            let mut entry = entry.unwrap();
            if entry.header().entry_type().is_file() {
                let path = entry.path().unwrap().display().to_string();
                entry.read_to_end(files.entry(path).or_default()).unwrap();
            }
        }
        files
    }

    #[test]
    fn the_same_binary_gives_the_same_archive() {
        let build = |binary: &[u8]| archive(&DEFAULT_NAME.parse().unwrap(), binary).unwrap();
        assert!((0..20).all(|_| build(b"one") == build(b"one")));
        assert_ne!(build(b"one"), build(b"two"));
    }

    #[test]
    fn the_index_leads_to_one_binary_run_by_a_numeric_user() {
        let files = unpack(
            &archive(&"example.test/team/portwarden:7".parse().unwrap(), b"program").unwrap(),
        );
        let json = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
        let follow = |descriptor: &Value| {
            let digest = descriptor["digest"].as_str().unwrap();
            let bytes = &files[&format!("blobs/{}", digest.replace(':', "/"))];
            assert_eq!(
                (digest, &descriptor["size"]),
                (&*format!("sha256:{}", sha256(bytes)), &json!(bytes.len()))
            );
            bytes
        };

        let entry = &json(&files["index.json"])["manifests"][0];
        assert_eq!(
            entry["annotations"]["io.containerd.image.name"],
            "example.test/team/portwarden:7"
        );
        let manifest = json(follow(entry));
        let config = json(follow(&manifest["config"]));
        assert_eq!(config["config"]["User"], "65532:65532");
        assert_eq!(config["config"]["Entrypoint"], json!(["/usr/bin/portwarden"]));
        assert_eq!(
            unpack(follow(&manifest["layers"][0])),
            [("usr/bin/portwarden".into(), b"program".into())].into()
        );
    }

    #[test]
    fn a_name_that_no_runtime_would_load_is_refused() {
        for name in
            ["", "Portwarden:1", "port warden", &format!("portwarden@sha256:{}", sha256(b""))]
        {
            assert!(name.parse::<Name>().is_err(), "{name:?}");
        }
    }
}
