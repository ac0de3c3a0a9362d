//! The Debian package. Its control files are in `deploy/debian`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::tree::Tree;
use super::{VERSION, add_program, gzip, source_text};
use crate::tools::{output, program, root};

const CONFIGURATION_FILES: [(&str, &str); 2] = [
    ("deploy/systemd/cofferdam.default", "etc/default/cofferdam"),
    ("deploy/logrotate/cofferdam", "etc/logrotate.d/cofferdam"),
];

const OTHER_FILES: [(&str, &str); 4] = [
    ("deploy/systemd/cofferdam.service", "lib/systemd/system/cofferdam.service"),
    ("deploy/systemd/cofferdam.socket", "lib/systemd/system/cofferdam.socket"),
    ("deploy/systemd/cofferdam.sysusers", "usr/lib/sysusers.d/cofferdam.conf"),
    ("deploy/debian/lintian-overrides", "usr/share/lintian/overrides/cofferdam"),
];

pub(super) fn package(binary: &Path, out: &Path) -> Result<PathBuf> {
    let tree = Tree::new(out)?;
    add_program(&tree, binary, "usr", "vendor-completions")?;
    for (source, path) in CONFIGURATION_FILES.iter().chain(&OTHER_FILES) {
        tree.write(path, source_text(source)?.replace("/usr/local/bin/", "/usr/bin/"))?;
    }
    add_documents(&tree)?;

    let architecture = output(program("dpkg", "dpkg")?.arg("--print-architecture"))?;
    let size = output(Command::new("du").args(["-sk", "--apparent-size"]).arg(tree.finish()?))?;
    let control = source_text("deploy/debian/control")?
        .replace("@VERSION@", VERSION)
        .replace("@ARCHITECTURE@", architecture.trim())
        .replace("@SIZE@", size.split('\t').next().unwrap_or_default())
        .replace("@LIBRARIES@", &libraries(&tree, out)?);
    tree.write("DEBIAN/control", control)?;
    tree.write("DEBIAN/conffiles", CONFIGURATION_FILES.map(|it| format!("/{}\n", it.1)).concat())?;
    for script in ["postinst", "prerm", "postrm"] {
        fs::copy(
            root().join("deploy/debian").join(script),
            tree.file(format!("DEBIAN/{script}"))?,
        )?;
    }

    let file = out.join(format!("cofferdam_{VERSION}_{}.deb", architecture.trim()));
    let mut build = program("dpkg-deb", "dpkg")?;
    output(
        build
            .args(["--root-owner-group", "-Zgzip", "-z6", "--build"])
            .arg(tree.finish()?)
            .arg(&file),
    )?;
    Ok(file)
}

fn add_documents(tree: &Tree) -> Result<()> {
    let date = output(Command::new("date").arg("--rfc-email"))?;
    let changelog = source_text("deploy/debian/changelog")?;
    let changelog = changelog.replace("@VERSION@", VERSION).replace("@DATE@", date.trim());
    gzip(&tree.write("usr/share/doc/cofferdam/changelog", changelog)?)?;
    gzip(&tree.write("usr/share/doc/cofferdam/NEWS", source_text("CHANGELOG.md")?)?)?;
    let copyright = format!(
        "cofferdam is under the Apache License 2.0 or the MIT license, as you choose.\n\
         The first is in /usr/share/common-licenses/Apache-2.0, and this is the second.\n\n{}",
        source_text("LICENSE-MIT")?
    );
    tree.write("usr/share/doc/cofferdam/copyright", copyright).map(drop)
}

/// Returns the packages of the shared libraries that the binary needs, with their versions.
fn libraries(tree: &Tree, out: &Path) -> Result<String> {
    // dpkg-shlibdeps runs only in what looks like a source package, on what looks like a package.
    tree.folder("DEBIAN")?;
    let binary = tree.file("usr/bin/cofferdam")?;
    let source = Tree::new(out)?;
    source.write("debian/control", "Source: cofferdam\n".into())?;
    let mut command = program("dpkg-shlibdeps", "dpkg-dev")?;
    let variable = output(command.arg("-O").arg(binary).current_dir(source.finish()?))?;
    Ok(variable.trim().split_once('=').context("dpkg-shlibdeps found no library")?.1.into())
}
