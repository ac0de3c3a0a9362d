//! Compiles and runs the Java programs in `benches/peers`.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::tools::{installed, output, program, root, target_dir};

const JDK: &str = "default-jdk-headless";

/// A compiled Java program.
pub(super) struct Java {
    class: &'static str,
    class_path: OsString,
}

impl Java {
    /// Compiles `benches/peers/CLASS.java`. Each jar is its name in `/usr/share/java`, without
    /// `.jar`, and the Debian package that installs it.
    pub(super) fn compile(class: &'static str, jars: &[(&str, &str)]) -> Result<Self> {
        let classes = target_dir().join("bench/classes");
        let mut paths = vec![classes.clone()];
        for (jar, package) in jars {
            paths.push(installed(format!("/usr/share/java/{jar}.jar"), package)?);
        }
        let class_path = env::join_paths(paths)?;
        let mut javac = program("javac", JDK)?;
        // Debian's jars name optional jars in their manifests, which the `path` lint reports.
        javac.args(["-Xlint:all,-path", "-Werror", "-cp"]).arg(&class_path).arg("-d").arg(classes);
        let sources = root().join("benches/peers");
        output(javac.arg("-sourcepath").arg(&sources).arg(sources.join(format!("{class}.java"))))?;
        Ok(Self { class, class_path })
    }

    /// The command that runs the program with the JVM's default flags. Add its arguments.
    pub(super) fn command(&self) -> Result<Command> {
        let mut java = program("java", JDK)?;
        java.arg("-cp").arg(&self.class_path).arg(self.class);
        Ok(java)
    }

    /// The JVM's name and version, such as `openjdk 17.0.15 2025-04-15`.
    pub(super) fn version() -> Result<String> {
        let text = output(program("java", JDK)?.arg("--version"))?;
        Ok(text.lines().next().unwrap_or_default().to_owned())
    }
}
