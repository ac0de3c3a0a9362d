//! The old process's steps: start the new one, hand everything over, and drain or go on.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{env, io, thread};

use cofferdam_admin::AdminService;
use cofferdam_engine::lifecycle::Engine;
use cofferdam_proxy::Proxies;
use cofferdam_telemetry::SavedRule;
use rustix::process::{Pid, Signal, kill_process};

use super::PROGRAM_VARIABLE;
use super::channel::{self, Reader, Writer};
use super::messages::{FORMAT, Message, Offer, SocketLabel};
use super::new_process::LINK_TIMEOUT;
use super::remote_places::RemotePlaces;

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long a process that has failed gets to write its log and end.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("the new process cannot start: {0}")]
    Reported(String),
    #[error("the new process ended with {0} before it was ready; the log may say why")]
    Ended(ExitStatus),
    #[error("the new process closed its standard input before it was ready, and was killed")]
    Disconnected,
    #[error("the new process was not ready within {0:?}, and was killed")]
    TimedOut(Duration),
    #[error(
        "the new process reads the handover formats {0:?}, and this one writes {FORMAT}; restart instead"
    )]
    OtherFormat(Vec<u32>),
    #[error("the server is shutting down")]
    Stopping,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The new process, as the old one sees it.
pub(super) struct Handover<'a> {
    engine: &'a Engine,
    child: Child,
    writer: Writer,
    places: RemotePlaces,
    /// Every message but `granted`. It ends when the new process has gone.
    inbox: mpsc::Receiver<Message>,
    /// Whether the new process may have requests of its own.
    may_be_serving: bool,
}

impl<'a> Handover<'a> {
    /// Runs `program` with the arguments of this process, and the channel as its standard input.
    pub(super) fn start(engine: &'a Engine, program: &Path) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let (reader, writer) = channel::split(ours)?;
        let (places, (sender, inbox)) = (RemotePlaces::start(writer.clone())?, mpsc::channel());
        let granting = places.clone();
        let thread = thread::Builder::new().name("upgrade-read".into());
        thread.spawn(move || read_messages(reader, &granting, &sender))?;
        let mut command = Command::new(program);
        command.args(env::args_os().skip(1)).env(PROGRAM_VARIABLE, program);
        let child = command.stdin(OwnedFd::from(theirs)).spawn()?;
        Ok(Self { engine, child, writer, places, inbox, may_be_serving: false })
    }

    /// Returns the id of the new process once it serves, and the channel, to close at the end.
    /// After an error, the new process has gone.
    pub(super) fn run(
        mut self,
        admin: Option<&AdminService>,
        timeout: Duration,
    ) -> Result<(u32, Writer), Failure> {
        match self.exchange(admin, timeout) {
            Ok(pid) => Ok((pid, self.writer)),
            Err(failure) => Err(self.undo(failure)),
        }
    }

    fn exchange(
        &mut self,
        admin: Option<&AdminService>,
        timeout: Duration,
    ) -> Result<u32, Failure> {
        let began = Instant::now();
        let pid = loop {
            match self.receive(began, timeout)? {
                Message::Hello { formats, pid } if formats.contains(&FORMAT) => break pid,
                Message::Hello { formats, .. } => return Err(Failure::OtherFormat(formats)),
                _ => {}
            }
        };
        self.send_offer(admin)?;
        while !matches!(self.receive(began, timeout)?, Message::Ready) {}

        // In this order: a request either asks the successor, or has its upstream by now.
        self.engine.shared.successor.store(Some(Arc::new(Box::new(self.places.clone()))));
        for place in self.engine.every_bulkhead().iter().flat_map(|it| it.held.all()) {
            self.places.report_started(&place);
        }
        self.may_be_serving = true;
        self.places.send(Message::Serve);
        let began = Instant::now();
        while !matches!(self.receive(began, 2 * LINK_TIMEOUT)?, Message::Serving) {}
        if self.engine.shutdown.begin_for_successor(pid) { Ok(pid) } else { Err(Failure::Stopping) }
    }

    fn send_offer(&self, admin: Option<&AdminService>) -> io::Result<()> {
        let running = self.engine.running.load();
        let upstreams = Proxies::of(&self.engine.shared).views().into_iter();
        let mut offer = Offer {
            admin_token: admin.map(|admin| admin.token().into()),
            drained_upstreams: upstreams
                .filter(|it| it.state == "draining")
                .map(|it| it.address)
                .collect(),
            routes: cofferdam_telemetry::learned::save(&running.bulkheads),
            rules: Some(SavedRule::all(&self.engine.settings.operator_rules)),
            ..Offer::default()
        };
        let mut add_socket = |name: &str, address: &str, socket: io::Result<OwnedFd>| {
            offer.sockets.push(SocketLabel { name: name.into(), address: address.into() });
            self.writer.send_descriptor(socket?.as_fd())
        };
        if let Some((address, socket)) = admin.and_then(AdminService::socket) {
            add_socket("admin", address, socket)?;
        }
        for (spec, listener) in running.spec.connections.iter().zip(&running.connections) {
            match listener.socket() {
                Some(socket) => add_socket(&spec.name, spec.address(), socket)?,
                None if listener.links() > Some(0) => {
                    offer.linked_connectors.push(spec.name.clone())
                }
                None => {}
            }
        }
        self.places.send(Message::Offer(offer));
        Ok(())
    }

    fn receive(&self, began: Instant, timeout: Duration) -> Result<Message, Failure> {
        while !self.engine.shutdown.has_begun() {
            match self.inbox.recv_timeout(POLL_INTERVAL) {
                Ok(Message::Failed { cause }) => return Err(Failure::Reported(cause)),
                Ok(message) => return Ok(message),
                Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Failure::Disconnected),
                Err(_) if began.elapsed() > timeout => return Err(Failure::TimedOut(timeout)),
                Err(_) => {}
            }
        }
        Err(Failure::Stopping)
    }

    /// Ends the new process, and returns the best account of what went wrong.
    fn undo(mut self, failure: Failure) -> Failure {
        let grace = if self.may_be_serving { self.engine.settings.grace } else { Duration::ZERO };
        let patience = match failure {
            // It finishes its requests as this process does, and may outlive it.
            Failure::Stopping if self.may_be_serving => {
                _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
                return failure;
            }
            Failure::Reported(_) => grace + EXIT_TIMEOUT,
            Failure::Disconnected => EXIT_TIMEOUT,
            _ => Duration::ZERO,
        };
        let status = self.await_exit(patience);
        _ = self.child.kill();
        self.engine.shared.successor.store(None);
        self.writer.close();
        // A process that is stuck in the kernel outlasts the kill.
        self.await_exit(EXIT_TIMEOUT);
        match (failure, status) {
            (Failure::Disconnected, Some(status)) => Failure::Ended(status),
            (failure, _) => failure,
        }
    }

    fn await_exit(&mut self, patience: Duration) -> Option<ExitStatus> {
        let began = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if began.elapsed() < patience => thread::sleep(POLL_INTERVAL),
                status => return status.ok().flatten(),
            }
        }
    }
}

fn read_messages(mut reader: Reader, places: &RemotePlaces, inbox: &mpsc::Sender<Message>) {
    while let Ok(Some(message)) = reader.receive(None) {
        match message {
            Message::Granted { id } => places.grant(id),
            message => _ = inbox.send(message),
        }
    }
    places.close();
}
