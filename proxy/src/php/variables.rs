//! Tells a script where it is and who asks, as nginx's `fastcgi.conf` does.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use cofferdam_connector::server::Answer;
use cofferdam_connector::upstream::fastcgi::Variables;
use cofferdam_engine::request::{RequestState, address_text};
use http::{StatusCode, Version, request};
use percent_encoding::percent_decode_str;

use super::locate::{Reached, Script};
use crate::forward::forwarded::client_port;

/// Adds the variables to a head that is ready for its upstream. An `Err` is the answer.
#[expect(clippy::result_large_err, reason = "it is returned at once")]
pub(crate) fn add(head: &mut request::Parts, state: &RequestState) -> Result<(), Answer> {
    let script = head.extensions.remove::<Arc<Script>>().expect("`serve` has found it");
    let (meta, prefix) = (&state.meta, super::split_path(state).0);
    let routed =
        cofferdam_router::path_to_forward(meta.target().split('?').next().unwrap_or_default());
    let Some(mut variables) = of_script(head, &script, prefix, &routed) else {
        return Err(super::not_found());
    };
    variables.add("REMOTE_ADDR", address_text(meta.client.address.ip().to_canonical()));
    variables.add("REMOTE_PORT", itoa::Buffer::new().format(meta.client.address.port()));
    variables.add("SERVER_ADDR", address_text(meta.peer.local.ip().to_canonical()));
    // Scripts build their own URL from these two, so they are what the client used.
    variables.add("SERVER_PORT", client_port(&head.headers, meta));
    variables.add("SERVER_NAME", state.route.host());
    variables.add("REQUEST_SCHEME", if meta.client.secure { "https" } else { "http" });
    if meta.client.secure {
        variables.add("HTTPS", "on");
    }
    if let Some(user) = &meta.peer.user {
        variables.add("REMOTE_USER", &**user);
    }
    if variables.is_incomplete() {
        let status = StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE;
        return Err(Answer::error(status, "a header or the URL is over FastCGI's 64 KiB"));
    }
    head.extensions.insert(variables);
    Ok(())
}

/// Adds those of a health check, which has no client.
pub(crate) fn add_for_check(head: &mut request::Parts, script: &Script) {
    let mut variables = of_script(head, script, "", head.uri.path()).unwrap_or_default();
    let host = head.headers.get(http::header::HOST).and_then(|it| it.to_str().ok());
    variables.add("SERVER_NAME", host.and_then(|it| it.split(':').next()).unwrap_or("localhost"));
    variables.add("SERVER_PORT", "80");
    variables.add("REMOTE_ADDR", "127.0.0.1");
    head.extensions.insert(variables);
}

/// `prefix` is the path at which the root is mounted. `None` if `raw_path` misspells the script.
fn of_script(
    head: &request::Parts,
    script: &Script,
    prefix: &str,
    raw_path: &str,
) -> Option<Variables> {
    let (mut variables, root) = (Variables::of(head), script.root.as_os_str().as_bytes());
    let name = [prefix, &script.name].concat();
    let info: Vec<u8> = match script.reached {
        Reached::ByName => percent_decode_str(after_script(raw_path, &name)?).collect(),
        Reached::AsIndex | Reached::AsFrontController => Vec::new(),
    };
    if !info.is_empty() {
        variables.add("PATH_INFO", &info);
    }
    variables.add("SCRIPT_FILENAME", [root, script.name.as_bytes()].concat());
    variables.add("SCRIPT_NAME", &name);
    variables.add("DOCUMENT_URI", [name.as_bytes(), &info].concat());
    variables.add("DOCUMENT_ROOT", root);
    variables.add("SERVER_SOFTWARE", "cofferdam");
    variables.add("SERVER_PROTOCOL", protocol(head.version));
    // php-cgi runs nothing without it.
    variables.add("REDIRECT_STATUS", "200");
    Some(variables)
}

/// Returns the rest of a path as it came, since the canonical one has lost each `;` and `%2F`.
///
/// A cache in front would take `/a.php;.css` for a style sheet, so that names no script.
fn after_script<'a>(raw_path: &'a str, script_name: &str) -> Option<&'a str> {
    script_name.matches('/').try_fold(raw_path, |rest, _| {
        let rest = rest.trim_start_matches('/');
        let (segment, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        (!segment.contains(';')).then_some(rest)
    })
}

fn protocol(version: Version) -> &'static str {
    match version {
        Version::HTTP_10 => "HTTP/1.0",
        Version::HTTP_2 => "HTTP/2.0",
        _ => "HTTP/1.1",
    }
}
