//! The static files that are served, and a certificate to serve them with.

use std::fs;
use std::path::Path;

use anyhow::Result;

/// Each file's name in the report, its path and its size.
pub(crate) const FILES: [(&str, &str, usize); 3] = [
    ("1 KB", "/demo/1k.bin", 1_000),
    ("100 KB", "/demo/100k.bin", 100_000),
    ("5 MB", "/demo/5m.bin", 5_000_000),
];

/// Writes the files under `folder/demo`, with `cert.pem` and `key.pem` beside that.
pub(super) fn write(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("demo"))?;
    fs::write(folder.join("demo/hello"), "Hello, World!")?;
    for (_, path, size) in FILES {
        let mut content = vec![0; size];
        fastrand::fill(&mut content);
        fs::write(folder.join(&path[1..]), content)?;
    }
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    fs::write(folder.join("cert.pem"), identity.cert.pem())?;
    Ok(fs::write(folder.join("key.pem"), identity.signing_key.serialize_pem())?)
}
