//! A handler that is stuck until the test says otherwise.

use std::sync::{Arc, Condvar, Mutex};

use cofferdam::{Handler, Request, RequestExt, Responder, reply};

use super::{PATIENCE, eventually};

#[derive(Default)]
struct State {
    entered: usize,
    open: bool,
}

/// Holds each request, ignoring interrupts, and then answers with the id of its pool.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<State>, Condvar)>);

impl Gate {
    /// How many requests have reached the handler so far.
    pub(crate) fn entered(&self) -> usize {
        self.0.0.lock().unwrap().entered
    }

    #[track_caller]
    pub(crate) fn await_entered(&self, count: usize) {
        eventually("the requests reached their handler", || self.entered() >= count);
    }

    pub(crate) fn open(&self) {
        self.0.0.lock().unwrap().open = true;
        self.0.1.notify_all();
    }
}

impl Handler for Gate {
    fn handle(&self, request: Request, responder: Responder) {
        let mut state = self.0.0.lock().unwrap();
        state.entered += 1;
        drop(self.0.1.wait_timeout_while(state, PATIENCE, |state| !state.open));
        responder.conclude(Ok(reply::text(request.info().pool().to_owned())));
    }
}
