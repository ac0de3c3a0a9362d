//! One client, which plays one case after another.

use std::io::Read;
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use cofferdam_connector::Body;
use fastrand::Rng;
use http::{Method, Request, Response};

use super::case::{Case, Reply};
use super::ledger::Ledger;
use super::rig::{HttpClients, Rig};
use super::wire::Wire;
use super::{ajp, raw};

const HELLO: &str = "Hello, World!";

pub(super) struct Visitor<'a> {
    rig: &'a Rig,
    clients: &'a HttpClients,
    ledger: &'a Ledger,
    rng: Rng,
    /// Kept between requests, as a front server does.
    ajp: Option<TcpStream>,
}

impl<'a> Visitor<'a> {
    pub(super) fn new(
        rig: &'a Rig,
        clients: &'a HttpClients,
        ledger: &'a Ledger,
        rng: Rng,
    ) -> Self {
        Self { rig, clients, ledger, rng, ajp: None }
    }

    pub(super) fn play_any(&mut self) {
        let (case, wire) = Case::draw(&mut self.rng);
        self.play(case, wire);
    }

    pub(super) fn play(&mut self, case: Case, wire: Wire) {
        let rig = self.rig;
        let (expected, outcome) = match case {
            Case::Routed => ("200", self.routed(wire, "demo", "context/demo/base")),
            Case::Redeployed => ("200", self.routed(wire, "edition", "context/edition")),
            Case::Echo => ("200", self.echo(wire, "/demo/echo")),
            Case::File => ("200", self.fetch(wire, "/files/data.bin", &rig.site.data)),
            Case::Stream => {
                ("200", self.fetch(wire, "/demo/stream?n=3&ms=2", "line 1\nline 2\nline 3\n"))
            }
            Case::Suspended => ("200", self.fetch(wire, "/demo/later?ms=10", HELLO)),
            Case::Stuck => ("200", self.fetch(wire, "/demo/stuck?ms=400", HELLO)),
            Case::Proxied => self.proxied(wire),
            Case::Panic => ("500", self.fails(wire, "/demo/panic", 500, "")),
            Case::Interrupted => ("503", self.fails(wire, "/demo/slow?ms=60000", 503, "interrupt")),
            Case::PoolFull => ("503", self.fails(wire, "/full/hello", 503, "is full")),
            Case::QueueWait => ("503", self.fails(wire, "/jammed/hello", 503, "waited too long")),
            Case::Frames => {
                let payloads: Vec<_> = (0..self.rng.usize(1..24)).map(|_| self.bytes(11)).collect();
                ("echoed", raw::echo_frames(rig.front(wire), &payloads))
            }
            Case::SlowHead => ("closed", raw::stall_in_head(rig.impatient(wire), wire)),
            Case::SlowUpload => ("408", raw::stall_in_upload(rig.impatient(wire), wire)),
            Case::SlowDownload => ("reset", raw::stall_in_download(rig.impatient(wire), wire)),
            Case::LeavesStream => ("first line", self.leave_stream(wire)),
            // That nothing of it remains shows in the footprint, and in the exit status.
            Case::Vanishes => ("accepted", self.vanish(wire)),
        };
        self.ledger.record(case.name(), expected, wire, outcome);
    }

    /// The path is unique, so an answer that was meant for another request shows.
    fn routed(&mut self, wire: Wire, app: &str, pool: &str) -> Result<()> {
        let path = format!("/{app}/{:x}", self.rng.u64(..));
        let reply = self.ask(wire, &path, &[])?;
        reply.ensure_says(200, &path)?;
        match wire.is_blocking() {
            true => reply.ensure_says(200, &format!("connection/{}", wire.name())),
            false => reply.ensure_says(200, pool),
        }
    }

    fn echo(&mut self, wire: Wire, target: &str) -> Result<()> {
        let body = self.bytes(18);
        self.ask(wire, target, &body)?.ensure_is(body)
    }

    fn fetch(&mut self, wire: Wire, target: &str, body: impl AsRef<[u8]>) -> Result<()> {
        self.ask(wire, target, &[])?.ensure_is(body)
    }

    fn fails(&mut self, wire: Wire, target: &str, status: u16, cause: &str) -> Result<()> {
        self.ask(wire, target, &[])?.ensure_says(status, cause)
    }

    fn proxied(&mut self, wire: Wire) -> (&'static str, Result<()>) {
        // Drawn in either case, so that what this visitor does next depends on the seed alone.
        let body = self.bytes(18);
        match &*self.rig.upstream.read().unwrap() {
            Some(_) => {
                ("200", self.ask(wire, "/proxied/echo", &body).and_then(|it| it.ensure_is(body)))
            }
            None => ("502 while down", self.fails(wire, "/proxied/hello", 502, "")),
        }
    }

    /// A handler that missed the departure would stream on through the shutdown.
    fn leave_stream(&mut self, wire: Wire) -> Result<()> {
        let mut line = [0; 7];
        self.call(wire, "/demo/stream?n=1000000&ms=5", &[])?.body_mut().read_exact(&mut line)?;
        ensure!(line == *b"line 1\n", "it began with {}", line.escape_ascii());
        Ok(())
    }

    /// Closes or resets, with a request that is half sent, queued, running or being answered.
    fn vanish(&mut self, wire: Wire) -> Result<()> {
        let targets =
            ["/demo/sleep?ms=10", "/demo/later?ms=10", "/jammed/hello", "/files/huge.bin"];
        let target = targets.get(self.rng.usize(..=targets.len()));
        let (stay, resets) = (Duration::from_millis(self.rng.u64(..10)), self.rng.bool());
        let bytes =
            target.map_or_else(|| raw::unfinished_upload(wire), |it| raw::request(wire, it));
        let stream = raw::send(self.rig.front(wire), bytes)?;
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

    fn ask(&mut self, wire: Wire, target: &str, body: &[u8]) -> Result<Reply> {
        if wire == Wire::Ajp {
            let stream = self.ajp.take().map_or_else(|| raw::send(self.rig.front(wire), []), Ok)?;
            let reply = ajp::exchange(&stream, target, body)?;
            self.ajp = Some(stream);
            return Ok(reply);
        }
        let mut response = self.call(wire, target, body)?;
        let mut reply = Reply { status: response.status().as_u16(), body: Vec::new() };
        response.body_mut().read_to_end(&mut reply.body)?;
        Ok(reply)
    }

    fn call(&self, wire: Wire, target: &str, body: &[u8]) -> Result<Response<Body>> {
        let scheme = if wire.is_tls() { "https" } else { "http" };
        let request = Request::builder()
            .method(if body.is_empty() { Method::GET } else { Method::POST })
            .uri(format!("{scheme}://{}{target}", self.rig.front(wire)));
        let client = if wire.is_http2() { &self.clients.http2 } else { &self.clients.http1 };
        Ok(client.send(request.body(body.to_vec())?).wait()?)
    }
}
