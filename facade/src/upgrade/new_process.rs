//! The new process's steps: receive the offer, start, and take over when the old process says so.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fs::File, mem, process};

use cofferdam_engine::lifecycle::{Bulkheads, Engine, InheritedSockets};
use cofferdam_engine::request::Shared;
use cofferdam_proxy::Proxies;
use cofferdam_telemetry::SavedRule;
use parking_lot::Mutex;

use super::channel::{self, Reader, Writer};
use super::inherited_places::InheritedPlaces;
use super::messages::{FORMAT, Message, Offer};
use crate::ServerError;

/// How long a connector has to get a link to its gateway.
pub(super) const LINK_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The process that started this one, to be replaced by it.
pub(super) struct Predecessor {
    pub(super) admin_token: Option<String>,
    linked_connectors: Vec<String>,
    writer: Writer,
    /// `None` once this process has taken over.
    pending: Mutex<Option<(Reader, Offer)>>,
    /// It counts the old process's places, and ends with that process.
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Predecessor {
    /// Greets it over standard input, and adds its sockets to `sockets`.
    ///
    /// Returns `None` in a program that only inherited the environment of an upgraded one.
    pub(super) fn connect(sockets: &InheritedSockets) -> io::Result<Option<Self>> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        if !input.metadata()?.file_type().is_socket() {
            return Ok(None);
        }
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        let (mut reader, writer) =
            channel::split(UnixStream::from(std::os::fd::OwnedFd::from(input)))?;
        writer.send(&Message::Hello { formats: vec![FORMAT], pid: process::id() })?;
        let mut offer = loop {
            if let Some(Message::Offer(offer)) = reader.receive(None)? {
                break offer;
            }
        };
        let descriptors = reader.take_descriptors();
        if descriptors.len() != offer.sockets.len() {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "not all of its sockets have arrived",
            ));
        }
        for (label, descriptor) in offer.sockets.drain(..).zip(descriptors) {
            sockets.add(descriptor.into(), Some((label.name, label.address)))?;
        }
        Ok(Some(Self {
            admin_token: offer.admin_token.take(),
            linked_connectors: mem::take(&mut offer.linked_connectors),
            writer,
            pending: Mutex::new(Some((reader, offer))),
            thread: Mutex::default(),
        }))
    }

    /// Returns once this process may accept, with the old one's places taken. Later calls do nothing.
    pub(super) fn take_over(&self, shared: &Arc<Shared>, bulkheads: &Bulkheads) -> io::Result<()> {
        let Some((mut reader, offer)) = self.pending.lock().take() else { return Ok(()) };
        cofferdam_telemetry::learned::restore(offer.routes, bulkheads);
        if let Some(rules) = offer.rules {
            SavedRule::restore(rules, &shared.operator_rules);
        }
        for upstream in &offer.drained_upstreams {
            Proxies::of(shared).set_draining(upstream, true);
        }
        self.writer.send(&Message::Ready)?;
        let mut places = InheritedPlaces::new(shared, bulkheads);
        while let Some(message) = reader.receive(None)?.filter(|it| !matches!(it, Message::Serve)) {
            places.handle(message);
        }
        let writer = self.writer.clone();
        let thread = thread::Builder::new().name("upgrade-places".into()).spawn(move || {
            _ = places.serve(reader, &writer);
            writer.close();
        });
        *self.thread.lock() = Some(thread?);
        Ok(())
    }

    /// Waits until each connector that had a link in the old process has one here, so that its
    /// gateway is never left with none.
    pub(super) fn await_links(&self, engine: &Engine) -> Result<(), ServerError> {
        let (running, began) = (engine.running.load_full(), Instant::now());
        for (spec, connector) in running.spec.connections.iter().zip(&running.connections) {
            while self.linked_connectors.contains(&spec.name) && connector.links() == Some(0) {
                if began.elapsed() > LINK_TIMEOUT {
                    let cause = format!(
                        "it cannot register at {}, and the old process could",
                        spec.address()
                    );
                    return Err(spec.error(cause));
                }
                thread::sleep(POLL_INTERVAL);
            }
        }
        Ok(())
    }

    pub(super) fn report_success(&self) {
        // If the old process has died meanwhile, this one serves all the same.
        _ = self.writer.send(&Message::Serving);
    }

    pub(super) fn report_failure(&self, cause: &ServerError) {
        _ = self.writer.send(&Message::Failed { cause: cause.to_string() });
    }

    pub(super) fn is_running(&self) -> bool {
        self.thread.lock().as_ref().is_some_and(|thread| !thread.is_finished())
    }
}
