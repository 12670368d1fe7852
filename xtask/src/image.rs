//! `cargo xtask image`: an OCI archive that holds the static binary and nothing else.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use oci_spec::distribution::Reference;
use oci_spec::image::{
    ANNOTATION_LICENSES, ANNOTATION_REF_NAME, ANNOTATION_TITLE, ANNOTATION_VERSION, Arch,
    ConfigBuilder, Descriptor, Digest, ImageConfigurationBuilder, ImageIndexBuilder,
    ImageManifestBuilder, MediaType, Os, RootFsBuilder, SCHEMA_VERSION,
};
use serde_json::{Value, json, to_value};
use sha2::{Digest as _, Sha256};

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
    let layer = Blob::new(MediaType::ImageLayer, layer)?;
    let config = Blob::json(MediaType::ImageConfig, config(layer.descriptor.digest())?)?;
    let manifest = ImageManifestBuilder::default()
        .schema_version(SCHEMA_VERSION)
        .media_type(MediaType::ImageManifest)
        .config(config.descriptor.clone())
        .layers([layer.descriptor.clone()])
        .build()?;
    let mut manifest = Blob::json(MediaType::ImageManifest, to_value(manifest)?)?;

    // containerd and Docker read the name from the first annotation, podman and skopeo from the second.
    let name = name.0.whole();
    let names =
        ["io.containerd.image.name", ANNOTATION_REF_NAME].map(|key| (key.to_owned(), name.clone()));
    manifest.descriptor.set_annotations(Some(names.into()));
    let index = ImageIndexBuilder::default()
        .schema_version(SCHEMA_VERSION)
        .media_type(MediaType::ImageIndex)
        .manifests([manifest.descriptor])
        .build()?;
    // Docker's classic image store reads only this file.
    let for_docker = json!([{"Config": config.path, "RepoTags": [name], "Layers": [layer.path]}]);

    let files: [(&str, &[u8]); _] = [
        ("oci-layout", br#"{"imageLayoutVersion":"1.0.0"}"#),
        ("index.json", &canonical(to_value(index)?)),
        ("manifest.json", &canonical(for_docker)),
        (&manifest.path, &manifest.bytes),
        (&config.path, &config.bytes),
        (&layer.path, &layer.bytes),
    ];
    tar(&files, 0o644)
}

fn config(layer: &Digest) -> Result<Value> {
    let labels = [
        (ANNOTATION_TITLE, "Portwarden"),
        (ANNOTATION_VERSION, env!("CARGO_PKG_VERSION")),
        (ANNOTATION_LICENSES, env!("CARGO_PKG_LICENSE")),
    ];
    let process = ConfigBuilder::default()
        .user(USER)
        .entrypoint([ENTRYPOINT.to_owned()])
        .env(["PATH=/usr/bin".to_owned()])
        .labels(HashMap::from(labels.map(|(key, value)| (key.to_owned(), value.to_owned()))))
        .build()?;
    let config = ImageConfigurationBuilder::default()
        .os(Os::Linux)
        .architecture(Arch::default())
        .config(process)
        .rootfs(RootFsBuilder::default().diff_ids([layer.to_string()]).build()?)
        .build()?;
    Ok(to_value(config)?)
}

struct Blob {
    descriptor: Descriptor,
    path: String,
    bytes: Vec<u8>,
}

impl Blob {
    fn new(media_type: MediaType, bytes: Vec<u8>) -> Result<Self> {
        let hex = sha256(&bytes);
        let descriptor = Descriptor::new(
            media_type,
            bytes.len() as u64,
            Digest::try_from(format!("sha256:{hex}"))?,
        );
        Ok(Self { descriptor, path: format!("blobs/sha256/{hex}"), bytes })
    }

    fn json(media_type: MediaType, value: Value) -> Result<Self> {
        Self::new(media_type, canonical(value))
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold(String::new(), |mut hex, byte| {
        _ = write!(hex, "{byte:02x}");
        hex
    })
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
