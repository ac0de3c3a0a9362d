//! How long clients may keep a file without asking again.

use std::path::Path;
use std::time::Duration;

use http::HeaderValue;

/// Only build tools make these. A picture may be named after its owner's id, and be replaced.
const BUILT: [&str; 9] = ["css", "js", "mjs", "map", "wasm", "woff", "woff2", "ttf", "otf"];

pub(super) fn cache_control(name: &Path, max_age: Duration) -> HeaderValue {
    let extension = name.extension().and_then(|it| it.to_str()).unwrap_or_default();
    // A page names the other files, so a new release must show at once.
    if matches!(extension, "html" | "htm") || max_age.as_secs() == 0 {
        return HeaderValue::from_static("no-cache");
    }
    if BUILT.contains(&extension) && has_hash(name) {
        return HeaderValue::from_static("max-age=31536000, immutable");
    }
    format!("max-age={}", max_age.as_secs()).try_into().expect("it is ASCII")
}

/// As in Django's `app.3f2a1b9c4d5e.css`, or Rails' `app-3f2a1b9c.css`. A date has no letter.
fn has_hash(name: &Path) -> bool {
    let name = name.file_name().unwrap_or_default().to_string_lossy();
    name.split(['.', '-']).skip(1).any(|part| {
        part.len() >= 8
            && part.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
            && part.contains(char::is_numeric)
            && part.contains(char::is_alphabetic)
    })
}
