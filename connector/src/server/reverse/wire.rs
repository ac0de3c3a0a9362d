//! What both ends of a link agree on. `PROTOCOL.md` describes it.

use std::fmt;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use subtle::ConstantTimeEq;

use super::Error;
use crate::server::Peer;

pub(super) const PROTOCOL: &str = "cofferdam-reverse/1";
pub(super) const REGISTRATION_ID: HeaderName = HeaderName::from_static("registration-id");
/// In the gateway's `101`: it sends an empty line once it has read a long response to its end.
pub(super) const CONFIRMS: HeaderName = HeaderName::from_static("cofferdam-confirms");
pub(super) const PEER: HeaderName = HeaderName::from_static("cofferdam-peer");

/// Asks the gateway to close an idle link. It has the form of an interim response, so that if it
/// crosses a request, the gateway skips it and goes on to that request's answer.
pub(super) const GOODBYE: &[u8] = b"HTTP/1.1 199 Goodbye\r\n\r\n";
pub(super) const GOODBYE_STATUS: u16 = 199;

const LONGEST_SETTING: usize = 1024;

/// What an engine must show to register with a gateway.
#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    /// Takes 1 to 1024 bytes, with no control character and no space at either end.
    pub fn new(secret: &str) -> Result<Self, Error> {
        check_sendable("secret", secret)?;
        Ok(Self(format!("Bearer {secret}").into()))
    }

    pub(super) fn authorization(&self) -> &str {
        &self.0
    }

    /// The time taken tells nothing but whether the length is right.
    pub(super) fn admits(&self, authorization: &HeaderValue) -> bool {
        self.0.as_bytes().ct_eq(authorization.as_bytes()).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}

pub(super) fn check_sendable(setting: &'static str, value: &str) -> Result<(), Error> {
    let fits = (1..=LONGEST_SETTING).contains(&value.len());
    let survives = value.trim() == value && !value.contains(char::is_control);
    (fits && survives).then_some(()).ok_or(Error::Unsendable(setting))
}

pub(super) fn encode_peer(peer: &Peer) -> HeaderValue {
    let scheme = if peer.secure { "https" } else { "http" };
    format!("{} {} {scheme}", peer.remote, peer.local).try_into().expect("addresses are ASCII")
}

pub(super) fn decode_peer(value: &HeaderValue) -> Option<Peer> {
    let (remote, rest) = value.to_str().ok()?.split_once(' ')?;
    let (local, scheme) = rest.split_once(' ')?;
    Some(Peer { secure: scheme == "https", ..Peer::new(remote.parse().ok()?, local.parse().ok()?) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peer_survives_the_link() {
        let ends = Peer::new("[fe80::1%2]:4711".parse().unwrap(), "10.0.0.1:443".parse().unwrap());
        for peer in [Peer { secure: true, ..ends.clone() }, ends] {
            assert_eq!(decode_peer(&encode_peer(&peer)), Some(peer));
        }
        assert_eq!(decode_peer(&HeaderValue::from_static("10.0.0.1 10.0.0.2 http")), None);
    }

    #[test]
    fn a_secret_that_a_header_would_change_is_refused() {
        for secret in ["", " a", "a\n", "a\r\nHost: b", &"a".repeat(1025)] {
            assert!(Secret::new(secret).is_err(), "{secret:?}");
        }
        assert_eq!(format!("{:?}", Secret::new("열려라 참깨").unwrap()), "Secret { .. }");
    }
}
