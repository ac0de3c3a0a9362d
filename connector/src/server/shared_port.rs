//! One listening socket, as each selector watches it.

use std::io;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use mio::event::Source;
use mio::net::TcpListener;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

/// A socket for each selector, by `SO_REUSEPORT`, could not come from systemd, and would reset the
/// connections that wait in it when an upgrade closes it.
pub(super) struct SharedPort(pub(super) Arc<TcpListener>);

impl Source for SharedPort {
    /// A connection wakes only one of the selectors that sleep.
    #[cfg(target_os = "linux")]
    fn register(&mut self, registry: &Registry, token: Token, _: Interest) -> io::Result<()> {
        use rustix::event::epoll::{self, EventData, EventFlags};
        let flags = EventFlags::IN | EventFlags::ET | EventFlags::EXCLUSIVE;
        Ok(epoll::add(registry, &*self.0, EventData::new_u64(token.0 as u64), flags)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn register(&mut self, registry: &Registry, token: Token, _: Interest) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).register(registry, token, Interest::READABLE)
    }

    fn reregister(
        &mut self,
        registry: &Registry,
        token: Token,
        wanted: Interest,
    ) -> io::Result<()> {
        self.deregister(registry)?;
        self.register(registry, token, wanted)
    }

    fn deregister(&mut self, registry: &Registry) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).deregister(registry)
    }
}
