//! Many non-blocking connections on one thread, for the loads that wrk cannot make.

use std::io::ErrorKind::{Interrupted, WouldBlock};
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use mio::net::TcpStream;
use mio::{Events, Interest, Poll, Token};
use rustix::io::Errno;
use socket2::{Domain, Socket, Type};

use super::wire;

/// How a request ended. Its `number` counts the requests that were sent before it.
pub(crate) enum Outcome {
    Succeeded {
        number: usize,
        after: Duration,
    },
    /// An error status, or a broken connection.
    Failed,
}

/// Sends each request on a connection of its client that is not waiting.
pub(crate) struct Fleet {
    address: SocketAddr,
    request: Arc<str>,
    sent: usize,
    poll: Poll,
    events: Events,
    /// A token is an index here. `None` is a closed connection.
    slots: Vec<Option<Connection>>,
    /// The slots with no request in flight.
    free: Vec<usize>,
}

struct Connection {
    stream: TcpStream,
    client: Option<Ipv4Addr>,
    request: Arc<str>,
    number: usize,
    in_flight_since: Option<Instant>,
    written: usize,
    input: Vec<u8>,
}

impl Fleet {
    pub(crate) fn new(address: SocketAddr, path: &str) -> Result<Self> {
        let (request, events) = (wire::request(address, path).into(), Events::with_capacity(1024));
        Ok(Self {
            address,
            request,
            sent: 0,
            poll: Poll::new()?,
            events,
            slots: Vec::new(),
            free: Vec::new(),
        })
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Sends a `GET` for the path that the fleet was made with.
    pub(crate) fn send(&mut self) -> Result<()> {
        self.send_from(None, self.request.clone(), Instant::now())
    }

    /// Sends any request, from the address `client`. Its time counts from when it was `due`.
    pub(super) fn send_from(
        &mut self,
        client: Option<Ipv4Addr>,
        request: Arc<str>,
        due: Instant,
    ) -> Result<()> {
        let suits =
            |&index: &usize| self.slots[index].as_ref().is_none_or(|it| it.client == client);
        let free = self.free.iter().rposition(suits).map(|position| self.free.remove(position));
        let index = free.unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let connection = match &mut self.slots[index] {
            Some(connection) => connection,
            closed => {
                let mut stream = connect(client, self.address)?;
                self.poll.registry().register(
                    &mut stream,
                    Token(index),
                    Interest::READABLE | Interest::WRITABLE,
                )?;
                closed.insert(Connection {
                    stream,
                    client,
                    request: request.clone(),
                    number: 0,
                    in_flight_since: None,
                    written: 0,
                    input: Vec::new(),
                })
            }
        };
        (connection.request, connection.number) = (request, self.sent);
        self.sent += 1;
        connection.in_flight_since = Some(due);
        connection.written = 0;
        connection.input.clear();
        // A broken connection also raises an event, and is counted there.
        let _ = connection.write();
        Ok(())
    }

    /// Waits up to `timeout` for requests to end, and reports each one.
    pub(crate) fn receive(
        &mut self,
        timeout: Duration,
        mut report: impl FnMut(Outcome),
    ) -> Result<()> {
        match self.poll.poll(&mut self.events, Some(timeout)) {
            Err(error) if error.kind() == Interrupted => return Ok(()),
            other => other?,
        }
        for event in &self.events {
            let Token(index) = event.token();
            let Some(connection) = &mut self.slots[index] else { continue };
            let (succeeded, keep_alive) = match connection.advance() {
                Ok(None) => continue,
                Ok(Some((status, keep_alive))) => {
                    (status == 200, keep_alive && !event.is_read_closed())
                }
                Err(_) => (false, false),
            };
            if let Some(since) = connection.in_flight_since.take() {
                report(if succeeded {
                    Outcome::Succeeded { number: connection.number, after: since.elapsed() }
                } else {
                    Outcome::Failed
                });
                self.free.push(index);
            }
            if !keep_alive {
                self.slots[index] = None;
            }
        }
        Ok(())
    }

    /// Closes the connections that have waited longer than `patience`, and says how many.
    pub(crate) fn give_up(&mut self, patience: Duration) -> usize {
        let before = self.free.len();
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let late = |connection: &mut Connection| {
                connection.in_flight_since.is_some_and(|since| since.elapsed() > patience)
            };
            if slot.take_if(late).is_some() {
                self.free.push(index);
            }
        }
        self.free.len() - before
    }
}

fn connect(client: Option<Ipv4Addr>, server: SocketAddr) -> Result<TcpStream> {
    let Some(client) = client else { return Ok(TcpStream::connect(server)?) };
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddr::from((client, 0)).into())?;
    match socket.connect(&server.into()) {
        Err(error) if Errno::from_io_error(&error) != Some(Errno::INPROGRESS) => Err(error.into()),
        _ => Ok(TcpStream::from_std(socket.into())),
    }
}

impl Connection {
    fn write(&mut self) -> Result<()> {
        while self.written < self.request.len() {
            match self.stream.write(&self.request.as_bytes()[self.written..]) {
                Err(error) if error.kind() == WouldBlock => break,
                size => self.written += size?,
            }
        }
        Ok(())
    }

    /// The status and whether the connection stays open, once the whole answer has come.
    fn advance(&mut self) -> Result<Option<(u16, bool)>> {
        self.write()?;
        let mut buffer = [0; 1024];
        loop {
            let size = match self.stream.read(&mut buffer) {
                Err(error) if error.kind() == WouldBlock => return Ok(None),
                size => size?,
            };
            ensure!(size > 0, "closed");
            self.input.extend_from_slice(&buffer[..size]);
            if let Some(answer) = wire::answer(&self.input)? {
                return Ok(Some((answer.status, answer.keep_alive)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn every_request_succeeds_fails_or_stays_in_flight() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut fleet = Fleet::new(listener.local_addr().unwrap(), "/").unwrap();
        let mut accept = || {
            fleet.send().unwrap();
            listener.accept().unwrap().0
        };
        let [mut served, mut refused, dropped, _held] = [(); 4].map(|()| accept());
        served.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
        refused.write_all(b"HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n").unwrap();
        drop(dropped);

        let (mut successes, deadline) = (Vec::new(), Instant::now() + Duration::from_secs(30));
        while successes.len() < 3 && Instant::now() < deadline {
            let report = |outcome| successes.push(matches!(outcome, Outcome::Succeeded { .. }));
            fleet.receive(Duration::from_millis(10), report).unwrap();
        }
        successes.sort();
        assert_eq!((successes, fleet.in_flight()), (vec![false, false, true], 1));
        assert_eq!((fleet.give_up(Duration::ZERO), fleet.in_flight()), (1, 0));
    }
}
