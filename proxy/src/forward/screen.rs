//! The request headers with which a client could pose as another, or go round the routing.

use http::HeaderName;

/// Names that applications read as the client's address, beside `X-Forwarded-For`.
pub(super) const ADDRESS_HEADERS: [&str; 6] = [
    "cf-connecting-ip",
    "client-ip",
    "true-client-ip",
    "x-client-ip",
    "x-cluster-client-ip",
    "x-real-ip",
];

/// Why a header is not passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// It speaks for the client, and its sender is no trusted proxy.
    Untrusted,
    /// A server could read it as another header, or as a setting of its own.
    Ambiguous,
}

/// Decides for the headers of one request.
#[derive(Clone, Copy, Default)]
pub(super) struct Screen<'a> {
    pub(super) is_trusted: bool,
    /// The names of gRPC's metadata may hold `_` and `.`.
    pub(super) is_grpc: bool,
    /// What the operator lets through in any case.
    pub(super) passed: &'a [String],
}

impl Screen<'_> {
    pub(super) fn reason_to_drop(&self, name: &HeaderName) -> Option<Reason> {
        let name = name.as_str();
        // CGI and its heirs turn all other characters into `_`, so `X_Auth_User` would arrive as
        // `X-Auth-User`. gunicorn takes `SCRIPT_NAME` for the start of the path.
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'-' | b'0'..=b'9'));
        let is_metadata = || {
            let plain = name.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
            self.is_grpc && !speaks_for_client(&plain) && !steers_server(&plain)
        };
        let reason = match () {
            () if steers_server(name) || !is_plain && !is_metadata() => Reason::Ambiguous,
            () if !self.is_trusted && speaks_for_client(name) => Reason::Untrusted,
            () => return None,
        };
        (!self.passed.iter().any(|it| it.eq_ignore_ascii_case(name))).then_some(reason)
    }
}

fn speaks_for_client(name: &str) -> bool {
    name.starts_with("x-forwarded-")
        || matches!(name, "forwarded" | "x-request-id")
        || ADDRESS_HEADERS.contains(&name)
}

/// Front servers pass these on from their clients, so even a trusted one is not believed.
fn steers_server(name: &str) -> bool {
    matches!(
        name,
        // CGI makes it the variable `HTTP_PROXY`.
        "proxy"
        // They replace the path that was routed.
        | "script-name" | "x-script-name" | "x-original-url" | "x-rewrite-url"
        // They contradict `X-Forwarded-Proto`.
        | "front-end-https" | "x-scheme" | "x-url-scheme"
        | "x-forwarded-protocol" | "x-forwarded-scheme" | "x-forwarded-ssl"
        // Rack answers with a path for the front server to send.
        | "x-accel-mapping" | "x-sendfile-type"
    )
}
