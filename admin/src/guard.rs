//! Who may use the routes behind the token.
//!
//! The token comes only in `Authorization`. A browser never adds that header by itself, and asks
//! before it lets another site set it, which we never grant. So no other page can use the API.

use cofferdam_connector::server::Peer;
use cofferdam_engine::Error;
use constant_time_eq::constant_time_eq;
use headers::authorization::Bearer;
use headers::{Authorization, HeaderMapExt};
use http::{HeaderMap, StatusCode};

use super::Admin;

pub(crate) struct Guard {
    token: String,
    allows_plain_text: bool,
}

impl Guard {
    pub(crate) fn new(settings: &Admin) -> Result<Self, String> {
        let token =
            settings.token.clone().map_or_else(random_hex, Ok).map_err(|it| it.to_string())?;
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("the token must be printable ASCII with no space, and not empty".into());
        }
        Ok(Self { token, allows_plain_text: settings.allows_plain_text })
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    pub(crate) fn admit(&self, headers: &HeaderMap, peer: &Peer) -> Result<(), Error> {
        if !(peer.secure || peer.remote.ip().is_loopback() || self.allows_plain_text) {
            let cause = "from another machine this needs TLS, unless plain text is allowed";
            return Err(Error::new(StatusCode::FORBIDDEN, cause));
        }
        match headers.typed_get::<Authorization<Bearer>>() {
            Some(given) if constant_time_eq(given.token().as_bytes(), self.token.as_bytes()) => {
                Ok(())
            }
            Some(_) => Err(Error::new(StatusCode::UNAUTHORIZED, "the token is wrong")),
            None => Err(Error::new(StatusCode::UNAUTHORIZED, "send `Authorization: Bearer TOKEN`")),
        }
    }
}

/// Returns 128 bits that nobody can guess.
pub(crate) fn random_hex() -> Result<String, getrandom::Error> {
    Ok(format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_needs_tls_or_the_opt_out() {
        let mut headers = HeaderMap::new();
        headers.typed_insert(Authorization::bearer("t0ken").unwrap());
        for (address, secure, allowed, refusal) in [
            ("127.0.0.1:1", false, false, None),
            ("192.0.2.1:1", false, false, Some(StatusCode::FORBIDDEN)),
            ("192.0.2.1:1", true, false, None),
            ("192.0.2.1:1", false, true, None),
        ] {
            let guard =
                Guard::new(&Admin::new("").token("t0ken").allow_plain_text(allowed)).unwrap();
            let mut peer = Peer::new(address.parse().unwrap(), address.parse().unwrap());
            peer.secure = secure;
            assert_eq!(
                guard.admit(&headers, &peer).err().map(|it| it.status()),
                refusal,
                "{peer:?}"
            );
        }
    }
}
