//! Tells the files that are seldom meant to be public: keys, databases, source and backups.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Left out, because sites serve them: `crt`, `jar`, `properties`, `sh`, `ts` (video) and `yaml`.
const EXTENSIONS: [&str; 5] = [
    // Keys.
    "jks kdbx key keystore keytab p12 p8 pem pfx ppk",
    // Databases.
    "accdb aof db db3 duckdb dump frm ibd mdb myd rdb sql sqlite sqlite3",
    // Source that runs on a server.
    "ascx asp aspx cfm cgi class cs cshtml ear erb go inc java jsp jspf jspx phar php phtml pl pm \
     py pyc rb rs war wsgi",
    // Its settings and logs.
    "cfg conf config env ini log pid tfstate tfvars toml",
    // Backups.
    "backup bak bk old orig rej save swo swp tmp",
];

const NAMES: &str = "application.properties application.yaml application.yml backup backup.tar \
    backup.tgz compose.yaml compose.yml credentials.json database.yml docker-compose.yaml \
    docker-compose.yml dockerfile domain.xml htpasswd id_dsa id_ecdsa id_ed25519 id_rsa \
    jeus-web-dd.xml nohup.out secrets.json secrets.yaml secrets.yml";

/// Suffixes that leave a file what it was, as in `dump.sql.gz` and `config.php.dist`.
const WRAPPERS: &str = "7z br bz2 copy dist gz xz zip zst";

/// Enough for the first line of a PEM file.
const START: usize = 64;

pub(super) fn has_sensitive_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut name = name.as_str();
    while let Some((inner, _)) = name.rsplit_once('.').filter(|(_, suffix)| is_wrapper(suffix)) {
        name = inner;
    }
    // Only the first word counts in `db.sqlite3-wal` and `access.log-20260101`.
    let extension = name.rsplit_once('.').and_then(|(_, it)| it.split(['-', '_', ' ']).next());
    let is_left_by_editor = name.ends_with('~') || (name.starts_with('#') && name.ends_with('#'));
    is_left_by_editor
        || is_in(NAMES, name)
        || extension.is_some_and(|it| EXTENSIONS.iter().any(|list| is_in(list, it)))
}

/// Whether a suffix only numbers, dates or compresses a file.
pub(super) fn is_wrapper(suffix: &str) -> bool {
    is_in(WRAPPERS, suffix) || suffix.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'_'))
}

/// Whether it begins as a private key or an SQLite database does, since either may have any name.
pub(super) fn has_sensitive_content(file: &File) -> io::Result<bool> {
    let mut start = [0; START];
    let length = file.read_at(&mut start, 0)?;
    let start = &start[..length];
    let is_key = start.starts_with(b"-----BEGIN ")
        && start.windows(b"PRIVATE KEY".len()).any(|words| words == b"PRIVATE KEY");
    Ok(is_key || start.starts_with(b"SQLite format 3\0"))
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}
