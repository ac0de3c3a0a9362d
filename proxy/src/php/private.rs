//! The parts of a PHP site that are not for its visitors, beyond what no static folder serves.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Where sites keep what their users upload: WordPress at any depth, and at the top also Laravel,
/// MediaWiki and Joomla. Libraries ship examples and tools that were never meant to face the web.
const FOLDERS_WITHOUT_SCRIPTS: [&str; 3] = ["uploads", "vendor", "node_modules"];
const TOP_FOLDERS_WITHOUT_SCRIPTS: [&str; 3] = ["/storage/", "/images/", "/.well-known/"];

/// Code, templates and settings.
const EXTENSIONS: [&str; 9] = ["inc", "neon", "phar", "pht", "phtml", "tpl", "twig", "yaml", "yml"];
const NAMES: [&str; 5] =
    ["auth.json", "composer.json", "composer.lock", "error_log", "installed.json"];

pub(super) fn is_hidden(path: &str) -> bool {
    path.strip_prefix("/.well-known")
        .filter(|it| it.starts_with('/'))
        .unwrap_or(path)
        .contains("/.")
}

/// Whether it is in Composer's folder. Laravel's `/vendor/` has only assets, and no autoloader.
pub(super) fn is_dependency(root: &Path, path: &str) -> bool {
    path.get(..8).is_some_and(|it| it.eq_ignore_ascii_case("/vendor/"))
        && root.join("vendor/autoload.php").exists()
}

pub(super) fn may_have_scripts(folder: &str) -> bool {
    let folder = folder.to_ascii_lowercase();
    !folder.split('/').any(|name| FOLDERS_WITHOUT_SCRIPTS.contains(&name))
        && !TOP_FOLDERS_WITHOUT_SCRIPTS.iter().any(|top| folder.starts_with(top))
}

/// Any suffix counts, because a copy is often named like `config.php.txt` or `config.php_old`.
pub(super) fn has_private_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_source = |suffix: &str| {
        let word = suffix.split(|it: char| !it.is_ascii_alphabetic()).next().unwrap_or_default();
        matches!(word, "php" | "phps" | "phpt")
    };
    NAMES.contains(&&*name)
        || name.split('.').skip(1).any(is_source)
        || name.rsplit_once('.').is_some_and(|(_, last)| EXTENSIONS.contains(&last))
}

/// Source may have any name, such as `artisan` or `node.module`.
pub(super) fn begins_as_source(path: &Path) -> io::Result<bool> {
    let mut start = Vec::with_capacity(64);
    File::open(path)?.take(64).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start).to_ascii_lowercase();
    let text = start.trim_start_matches('\u{feff}').trim_start();
    Ok(text.starts_with("<?php")
        || text.starts_with("<?=")
        || text.starts_with("#!") && text.contains("<?php"))
}
