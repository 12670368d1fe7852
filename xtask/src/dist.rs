//! `cargo xtask dist`: the release archive, with all that the manual names outside the source.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell::{ROOT, Run, command, step};
use crate::{cargo, image};

const SHIPPED: [&str; 6] = ["CHANGELOG.md", "LICENSE", "README.md", "deploy", "docs", "examples"];
/// Each shell, and the name under which it looks for a completion.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "portwarden.bash"), ("fish", "portwarden.fish"), ("zsh", "_portwarden")];

#[derive(clap::Args)]
pub struct Args {
    /// Pack this binary, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Where to write the archive and its checksum [default: beside the binary]
    #[arg(long, short, value_name = "DIRECTORY")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let binary = if let Some(binary) = args.binary {
        binary.canonicalize().with_context(|| format!("cannot read {}", binary.display()))?
    } else {
        ensure!(OS == "linux", "only Linux has a static build; name another with --binary");
        cargo::static_binary()?
    };
    let directory = args.output.unwrap_or_else(|| binary.with_file_name(""));
    println!("{}", write(&binary, &directory)?.display());
    Ok(())
}

/// The same binary and files always give the same bytes.
fn write(binary: &Path, directory: &Path) -> Result<PathBuf> {
    step("Packing the release archive");
    let stem = format!("portwarden-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let name = format!("{stem}.tar.gz");
    let (archive, contents) = (directory.join(&name), tar(binary, Path::new(&stem))?);
    let file = fs::create_dir_all(directory)
        .and_then(|()| File::create(&archive))
        .with_context(|| format!("cannot write {}", archive.display()))?;
    // xtask is built without optimisation, so a compressor in it would take many times as long.
    command("gzip").arg("--no-name").stdin(contents).stdout(file).run()?;
    let checksum = image::sha256(&fs::read(&archive)?);
    fs::write(archive.with_added_extension("sha256"), format!("{checksum}  {name}\n"))?;
    Ok(archive)
}

fn tar(binary: &Path, top: &Path) -> Result<File> {
    let mut tar = tar::Builder::new(tempfile::tempfile()?);
    tar.mode(tar::HeaderMode::Deterministic);
    tar.sparse(false);
    let mut add = |file: &Path, name: &str| {
        tar.append_path_with_name(file, top.join(name))
            .with_context(|| format!("cannot pack {}", file.display()))
    };
    add(binary, "portwarden")?;
    for (shell, name) in COMPLETIONS {
        let script = tempfile::NamedTempFile::new()?;
        command(binary).args(["completions", shell]).stdout(script.reopen()?).run()?;
        add(script.path(), &format!("completions/{name}"))?;
    }
    for name in command("git").args(["ls-files", "-z"]).args(SHIPPED).read()?.split_terminator('\0')
    {
        add(&Path::new(ROOT).join(name), name)?;
    }
    let mut file = tar.into_inner()?;
    file.rewind()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use portwarden_manual::{Page, Reader};

    use super::*;

    #[test]
    #[ignore = "needs PORTWARDEN_BINARY and helm: cargo xtask test"]
    fn the_archive_works_outside_the_checkout() {
        let binary = PathBuf::from(std::env::var_os("PORTWARDEN_BINARY").unwrap());
        let page = Page::named("docs/install.md");
        let reader = Reader::of(&page);
        let [archive, again] =
            [&reader.project(), reader.home()].map(|directory| write(&binary, directory).unwrap());
        assert!(fs::read(archive).unwrap() == fs::read(again).unwrap());

        let [_from_source, from_the_archive] = page.blocks_in("The binary");
        reader.follow(from_the_archive);
        let unpacked = |script: &str| reader.run(&format!("cd portwarden-*/\n{script}"));
        let (status, printed) = unpacked("portwarden check examples/moved-port.yaml");
        assert!(status == Some(1) && printed.contains("host-port-conflict"), "{printed}");
        for script in [
            "test $(command -v portwarden) = ~/.local/bin/portwarden",
            "helm template deploy/chart --kube-version=1.34 | portwarden check -",
            "test -x deploy/helm-plugin/post-render",
            "source completions/portwarden.bash; complete -p portwarden",
        ] {
            let (status, printed) = unpacked(script);
            assert_eq!(status, Some(0), "{script}\n{printed}");
        }
    }
}
