//! The header of the PROXY protocol, in which a TCP balancer names its client.

use std::io;
use std::net::SocketAddr;

use futures_lite::AsyncReadExt;
use proxy_header::{ParseConfig, ProxyHeader};

use super::Peer;
use crate::reactor::Socket;

const LONGEST_TEXT_HEADER: usize = 107;
/// The specification has senders fit a header into this, so one look usually finds its end.
const PEEK_SIZE: usize = 536;

/// A whole header, of version 1 or 2.
#[derive(Debug)]
pub struct Header {
    /// Its bytes.
    pub length: usize,
    /// `None` if the balancer speaks for itself, as in a health check.
    pub peer: Option<Peer>,
}

/// Parses the header that `input` begins with. Returns `None` until all of it is there.
pub fn parse(input: &[u8]) -> io::Result<Option<Header>> {
    // The parser would take a longer one if it came in one piece.
    let is_text = input.starts_with(b"P");
    let input = if is_text { &input[..input.len().min(LONGEST_TEXT_HEADER)] } else { input };
    match ProxyHeader::parse(input, ParseConfig { include_tlvs: false, ..Default::default() }) {
        Ok((header, length)) => {
            let ends = header.proxied_address();
            let peer = ends.map(|it| Peer::new(canonical(it.source), canonical(it.destination)));
            Ok(Some(Header { length, peer }))
        }
        Err(proxy_header::Error::BufferTooShort) => Ok(None),
        Err(_) => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "it does not begin with a valid PROXY header, which this listener requires",
        )),
    }
}

/// Takes the header off `socket`, and leaves what follows for TLS or the listener's protocol.
pub(super) async fn read(socket: &mut Socket) -> io::Result<Option<Peer>> {
    let mut input = Vec::new();
    loop {
        let taken = input.len();
        input.resize(taken + PEEK_SIZE, 0);
        match socket.peek(&mut input[taken..]).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => input.truncate(taken + count),
        }
        let header = parse(&input)?;
        let end = header.as_ref().map_or(input.len(), |it| it.length);
        socket.read_exact(&mut input[taken..end]).await?;
        if let Some(header) = header {
            return Ok(header.peer);
        }
    }
}

/// A socket that listens on `::` shows an IPv4 peer as `::ffff:a.b.c.d`.
pub(super) fn canonical(address: SocketAddr) -> SocketAddr {
    SocketAddr::new(address.ip().to_canonical(), address.port())
}
