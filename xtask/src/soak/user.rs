//! One client, which runs one case after another.

use std::io::Read;
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use cofferdam_connector::Body;
use fastrand::Rng;
use http::{Method, Request, Response};

use super::case::{Case, Reply};
use super::outcomes::Outcomes;
use super::testbed::{HttpClients, Testbed};
use super::transport::Transport;
use super::{ajp, raw};

const HELLO: &str = "Hello, World!";

pub(super) struct User<'a> {
    testbed: &'a Testbed,
    clients: &'a HttpClients,
    outcomes: &'a Outcomes,
    rng: Rng,
    /// Kept between requests, as a front server does.
    ajp: Option<TcpStream>,
}

impl<'a> User<'a> {
    pub(super) fn new(
        testbed: &'a Testbed,
        clients: &'a HttpClients,
        outcomes: &'a Outcomes,
        rng: Rng,
    ) -> Self {
        Self { testbed, clients, outcomes, rng, ajp: None }
    }

    pub(super) fn run_random_case(&mut self) {
        let (case, transport) = Case::draw(&mut self.rng);
        self.run_case(case, transport);
    }

    pub(super) fn run_case(&mut self, case: Case, transport: Transport) {
        let testbed = self.testbed;
        let (expected, outcome) = match case {
            Case::Routed => ("200", self.routed(transport, "demo", "context/demo/base")),
            Case::Redeployed => ("200", self.routed(transport, "revision", "context/revision")),
            Case::Echo => ("200", self.echo(transport, "/demo/echo")),
            Case::File => ("200", self.fetch(transport, "/files/data.bin", &testbed.site.data)),
            Case::Stream => {
                ("200", self.fetch(transport, "/demo/stream?n=3&ms=2", "line 1\nline 2\nline 3\n"))
            }
            Case::Suspended => ("200", self.fetch(transport, "/demo/later?ms=10", HELLO)),
            Case::Stuck => ("200", self.fetch(transport, "/demo/stuck?ms=400", HELLO)),
            Case::Proxied => self.proxied(transport),
            Case::Panic => ("500", self.fails(transport, "/demo/panic", 500, "")),
            Case::Interrupted => {
                ("503", self.fails(transport, "/demo/slow?ms=60000", 503, "interrupt"))
            }
            Case::PoolFull => ("503", self.fails(transport, "/full/hello", 503, "is full")),
            Case::QueueWait => {
                ("503", self.fails(transport, "/jammed/hello", 503, "waited too long"))
            }
            Case::Frames => {
                let payloads: Vec<_> = (0..self.rng.usize(1..24)).map(|_| self.bytes(11)).collect();
                ("echoed", raw::echo_frames(testbed.front(transport), &payloads))
            }
            Case::SlowHead => {
                ("closed", raw::stall_in_head(testbed.short_timeout_listener(transport), transport))
            }
            Case::SlowUpload => {
                ("408", raw::stall_in_upload(testbed.short_timeout_listener(transport), transport))
            }
            Case::SlowDownload => (
                "reset",
                raw::stall_in_download(testbed.short_timeout_listener(transport), transport),
            ),
            Case::LeavesStream => ("first line", self.leave_stream(transport)),
            // The footprint and the exit status later show whether the request left anything behind.
            Case::Vanishes => ("accepted", self.vanish(transport)),
        };
        self.outcomes.record(case.name(), expected, transport, outcome);
    }

    /// The path is unique, so an answer that was meant for another request shows.
    fn routed(&mut self, transport: Transport, app: &str, pool: &str) -> Result<()> {
        let path = format!("/{app}/{:x}", self.rng.u64(..));
        let reply = self.ask(transport, &path, &[])?;
        reply.ensure_says(200, &path)?;
        match transport.is_blocking() {
            true => reply.ensure_says(200, &format!("connection/{}", transport.name())),
            false => reply.ensure_says(200, pool),
        }
    }

    fn echo(&mut self, transport: Transport, target: &str) -> Result<()> {
        let body = self.bytes(18);
        self.ask(transport, target, &body)?.ensure_is(body)
    }

    fn fetch(&mut self, transport: Transport, target: &str, body: impl AsRef<[u8]>) -> Result<()> {
        self.ask(transport, target, &[])?.ensure_is(body)
    }

    fn fails(
        &mut self,
        transport: Transport,
        target: &str,
        status: u16,
        cause: &str,
    ) -> Result<()> {
        self.ask(transport, target, &[])?.ensure_says(status, cause)
    }

    fn proxied(&mut self, transport: Transport) -> (&'static str, Result<()>) {
        // Drawn in either case, so that what this user does next depends on the seed alone.
        let body = self.bytes(18);
        match &*self.testbed.upstream.read().unwrap() {
            Some(_) => (
                "200",
                self.ask(transport, "/proxied/echo", &body).and_then(|it| it.ensure_is(body)),
            ),
            None => ("502 while down", self.fails(transport, "/proxied/hello", 502, "")),
        }
    }

    /// A handler that missed the departure would stream on through the shutdown.
    fn leave_stream(&mut self, transport: Transport) -> Result<()> {
        let mut line = [0; 7];
        self.call(transport, "/demo/stream?n=1000000&ms=5", &[])?
            .body_mut()
            .read_exact(&mut line)?;
        ensure!(line == *b"line 1\n", "it began with {}", line.escape_ascii());
        Ok(())
    }

    /// Closes or resets, with a request that is half sent, queued, running or being answered.
    fn vanish(&mut self, transport: Transport) -> Result<()> {
        let targets =
            ["/demo/sleep?ms=10", "/demo/later?ms=10", "/jammed/hello", "/files/huge.bin"];
        let target = targets.get(self.rng.usize(..=targets.len()));
        let (stay, resets) = (Duration::from_millis(self.rng.u64(..10)), self.rng.bool());
        let bytes = target
            .map_or_else(|| raw::unfinished_upload(transport), |it| raw::request(transport, it));
        let stream = raw::send(self.testbed.front(transport), bytes)?;
        thread::sleep(stay);
        if resets { raw::abort(&stream) } else { Ok(()) }
    }

    /// Up to `2^bits` of them. Short runs are as likely as long ones.
    fn bytes(&mut self, bits: u32) -> Vec<u8> {
        let most = 1 << self.rng.u32(..=bits);
        let mut bytes = vec![0; self.rng.usize(1..=most)];
        self.rng.fill(&mut bytes);
        bytes
    }

    fn ask(&mut self, transport: Transport, target: &str, body: &[u8]) -> Result<Reply> {
        if transport == Transport::Ajp {
            let stream =
                self.ajp.take().map_or_else(|| raw::send(self.testbed.front(transport), []), Ok)?;
            let reply = ajp::exchange(&stream, target, body)?;
            self.ajp = Some(stream);
            return Ok(reply);
        }
        let mut response = self.call(transport, target, body)?;
        let mut reply = Reply { status: response.status().as_u16(), body: Vec::new() };
        response.body_mut().read_to_end(&mut reply.body)?;
        Ok(reply)
    }

    fn call(&self, transport: Transport, target: &str, body: &[u8]) -> Result<Response<Body>> {
        let scheme = if transport.is_tls() { "https" } else { "http" };
        let request = Request::builder()
            .method(if body.is_empty() { Method::GET } else { Method::POST })
            .uri(format!("{scheme}://{}{target}", self.testbed.front(transport)));
        let client = if transport.is_http2() { &self.clients.http2 } else { &self.clients.http1 };
        Ok(client.send(request.body(body.to_vec())?).wait()?)
    }
}
