//! Keeps an upstream connection that a client has signed in, as with NTLM, for that client alone.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use cofferdam_connector::upstream::Connection;

use crate::balance::backend::Backend;
use crate::balance::upstream::UpstreamState;

/// The signed-in connections of one client connection. They close when it does.
#[derive(Default)]
pub(crate) struct SignedIn(RefCell<Vec<(Arc<UpstreamState>, Connection)>>);

/// Who may use a connection after its request.
#[derive(Clone)]
pub(crate) enum Owner {
    /// Any request of the pool.
    Pool,
    Client(Rc<SignedIn>),
    /// It is signed in, but the client's connection carries other users' requests too.
    Nobody,
}

impl SignedIn {
    /// Returns the index of the upstream that the client is signed in to.
    pub(crate) fn home(&self, backends: &[Arc<Backend>]) -> Option<usize> {
        let connections = self.0.borrow();
        let mut upstreams = connections.iter().map(|(upstream, _)| upstream);
        upstreams.find_map(|it| backends.iter().position(|backend| Arc::ptr_eq(&backend.state, it)))
    }

    pub(crate) fn take(&self, upstream: &Arc<UpstreamState>) -> Option<Connection> {
        let mut connections = self.0.borrow_mut();
        let index = connections.iter().position(|(known, _)| Arc::ptr_eq(known, upstream))?;
        Some(connections.swap_remove(index).1)
    }

    pub(crate) fn keep(&self, upstream: &Arc<UpstreamState>, connection: Connection) {
        drop(self.take(upstream));
        self.0.borrow_mut().push((Arc::clone(upstream), connection));
    }
}
