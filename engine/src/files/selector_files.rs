//! Serves a folder with no place in a pool, so that its files never wait behind an application.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cofferdam_connector::server::{Answer, Hangup};
use cofferdam_pool::{Growth, Pool, Queue};

use super::download::Deferred;
use super::{Files, cache};
use crate::bulkhead::Refusal;
use crate::handler::{Body, Request, RequestInfo, explain, framed};
use crate::request::{Exchange, RequestState};

const THREADS: usize = 4;
/// Behind a hung disk, the work of clients that gave up stays queued.
const WAITING_REQUESTS: usize = 4096;

/// A folder for a [`SelectorHandler`](crate::request::SelectorHandler). It has threads of its own.
pub struct SelectorFiles {
    files: Arc<Files>,
    threads: Pool,
}

impl SelectorFiles {
    /// Starts no thread until one is needed.
    pub fn new(files: Files) -> Self {
        let threads = Pool::builder("files").workers(0..=THREADS).growth(Growth::ThreadsFirst);
        let threads =
            threads.queue(Queue::Bounded(WAITING_REQUESTS)).keep_alive(Duration::from_secs(5));
        let threads = threads.build().expect("the sizes are valid, and no thread starts yet");
        Self { files: Arc::new(files), threads }
    }

    /// Also serves what a link leads to outside `folder`, if its name would be served inside.
    pub fn with_outside_links(folder: PathBuf) -> Self {
        Self::new(Files { follows_links_out: true, ..Files::new(folder) })
    }

    /// Runs `job`, which may wait for the folder's disk.
    pub async fn on_thread<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let running = self.threads.submit(job).map_err(|rejected| rejected.into_cause())?;
        running.await.map_err(|_| Refusal::NoDescriptor)
    }

    /// Like [`on_thread`](Self::on_thread), within a request's deadline. An `Err` is its answer.
    pub async fn wait_for<T: Send + 'static>(
        &self,
        state: &RequestState,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Box<Answer>> {
        // A client that has only half-closed still reads its answer.
        let done = state.wait(&Hangup::never(), self.on_thread(job)).await;
        done.map_err(|refusal| Box::new(state.refuse(refusal)))
    }

    /// Answers with what has the path `name` in the folder.
    pub async fn serve(&self, exchange: Exchange, name: Arc<str>) -> Answer {
        if let Some(answer) = cache::answer(&exchange) {
            return answer;
        }
        let Exchange { head, hangup, state, .. } = exchange;
        let (files, mut request) =
            (Arc::clone(&self.files), Request::from_parts(head, Body::empty()));
        request.extensions_mut().insert(RequestInfo(Arc::clone(&state)));
        let respond = move || files.respond(&request, Path::new(name.trim_start_matches('/')));
        let response = match self.wait_for(&state, respond).await {
            Ok(outcome) => outcome.unwrap_or_else(|error| explain(&state, &error)),
            Err(answer) => return *answer,
        };
        let (mut head, body) = response.into_parts();
        let body = match head.extensions.remove::<Deferred>() {
            Some(deferred) => deferred.body(&state, &hangup).await,
            None => Ok(body.into_wire().expect("a file's body is never a reader")),
        };
        body.map_or_else(|refusal| state.refuse(refusal), |body| framed(head, body).into())
    }
}
