//! Where a request goes. Calls on one route share connections.

use std::hash::{Hash, Hasher};

use http::Uri;
use http::uri::{Authority, Scheme};

use super::{Error, ErrorKind};

#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) secure: bool,
    pub(super) port: u16,
    pub(super) authority: Authority,
    host_length: usize,
}

impl Route {
    pub(crate) fn of(url: &Uri) -> Result<Self, Error> {
        let invalid = |cause| Error::new(ErrorKind::InvalidRequest).because(cause);
        let secure = url.scheme() == Some(&Scheme::HTTPS);
        let authority = (url.authority())
            .filter(|_| secure || url.scheme() == Some(&Scheme::HTTP))
            .ok_or_else(|| invalid("its URL must start with http:// or https://"))?;
        if secure && !cfg!(feature = "tls") {
            return Err(invalid("https needs the `tls` feature"));
        }
        if authority.as_str().contains('@') {
            return Err(invalid("move the user name from its URL to an Authorization header"));
        }
        let host_length = authority.host().len();
        let port = match &authority.as_str()[host_length..] {
            _ if host_length == 0 => return Err(invalid("its URL has no host")),
            "" | ":" if secure => 443,
            "" | ":" => 80,
            port => (port.strip_prefix(':').and_then(|digits| digits.parse().ok()))
                .ok_or_else(|| invalid("its URL's port is not a number up to 65535"))?,
        };
        Ok(Self { secure, port, authority: authority.clone(), host_length })
    }

    /// Returns the name, or the address without brackets.
    pub(super) fn host(&self) -> &str {
        self.authority.as_str()[..self.host_length].trim_matches(['[', ']'])
    }
}

impl PartialEq for Route {
    fn eq(&self, other: &Self) -> bool {
        (self.secure, self.port) == (other.secure, other.port)
            && self.host().eq_ignore_ascii_case(other.host())
    }
}

impl Eq for Route {}

impl Hash for Route {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let fold = |sum: u64, byte: u8| sum.wrapping_mul(31) ^ u64::from(byte.to_ascii_lowercase());
        state.write_u64(self.host().bytes().fold(self.port.into(), fold));
    }
}
