//! One connection from a front server: a loop of waiting, receiving a message, and answering it.

use std::future::poll_fn;
use std::io;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};

use super::packet::{self, Fault};
use super::request::{self, ForwardedRequest, Message};
use super::request_body::BodyState;
use super::session::Session;
use super::{Ajp, exchange, response};
use crate::reactor::{LocalFuture, after, now};
use crate::server::connection::IdleEvent;
use crate::server::refusal::Refusal;
use crate::server::{Connection, Protocol};
use crate::throttle::warn_throttled;

impl Protocol for Ajp {
    fn serve(self: Arc<Self>, connection: Connection) -> LocalFuture<()> {
        Box::pin(Session::new(self, connection).serve())
    }
}

/// Why a connection leaves its loop.
enum Ending {
    Close { still_sending: bool },
    Refuse(Fault),
    Abort,
}

impl From<Fault> for Ending {
    fn from(fault: Fault) -> Self {
        Self::Refuse(fault)
    }
}

impl From<io::Error> for Ending {
    fn from(_: io::Error) -> Self {
        Self::Abort
    }
}

impl Session {
    async fn serve(mut self) {
        loop {
            if let Err(ending) = self.serve_message().await {
                return Box::pin(self.end(ending)).await;
            }
        }
    }

    async fn serve_message(&mut self) -> Result<(), Ending> {
        self.await_input().await?;
        let payload = self.receive(self.connection.settings.limits.head_timeout).await?;
        match request::decode(payload, &self.connection.settings.limits)? {
            // Boxed, so that an idle connection does not hold room for it.
            Message::Request(request) => return Box::pin(self.exchange(request)).await,
            // With no answer, the front server takes its request elsewhere before sending it.
            Message::Ping | Message::Shutdown if self.should_close() => {
                return Err(Ending::Close { still_sending: false });
            }
            Message::Ping => response::pong(&mut self.output),
            Message::Shutdown => {
                warn_throttled!(front = %self.connection.peer.remote, "ignored an AJP shutdown packet");
            }
        }
        Ok(self.send_all().await?)
    }

    fn should_close(&self) -> bool {
        self.connection.is_draining() && self.connection.wire.input.is_empty()
    }

    async fn await_input(&mut self) -> Result<(), Ending> {
        let mut idle = self.connection.begin_idle();
        loop {
            match poll_fn(|cx| self.connection.poll_idle(cx, &mut idle)).await {
                IdleEvent::Bytes => return Ok(()),
                IdleEvent::Quiet => self.output = BytesMut::new(),
                IdleEvent::End => return Err(Ending::Close { still_sending: false }),
            }
        }
    }

    fn receive(&mut self, timeout: Duration) -> impl Future<Output = Result<Bytes, Fault>> {
        let deadline = after(now(), timeout);
        poll_fn(move |cx| {
            loop {
                let input = &mut self.connection.wire.input;
                if let Some(payload) = packet::split(input, self.ajp.largest_incoming_packet())? {
                    return Poll::Ready(Ok(payload));
                }
                ready!(self.connection.poll_more(cx, deadline)).or(Err(Fault::Unfinished))?;
            }
        })
    }

    async fn exchange(&mut self, request: Box<ForwardedRequest>) -> Result<(), Ending> {
        if !self.ajp.admits(request.secret.as_deref()) {
            return Err(Fault::WrongSecret.into());
        }
        self.connection.slot.set_busy();
        let outcome = exchange::serve(self, request).await?;
        let close = Ending::Close { still_sending: true };
        match outcome.body_state {
            body_state if !outcome.reuse => {
                Err(Ending::Close { still_sending: body_state != BodyState::NoPacketDue })
            }
            BodyState::PacketDue => self.skip_body_packet().await.or(Err(close)),
            BodyState::NoPacketDue | BodyState::Broken => Ok(()),
        }
    }

    /// An early answer, such as a full pool's, costs the front server no connection.
    async fn skip_body_packet(&mut self) -> Result<(), Fault> {
        self.connection.slot.set_idle();
        let payload = self.receive(self.connection.settings.limits.stall_timeout).await?;
        packet::body_data(payload).map(drop)
    }

    async fn end(mut self, ending: Ending) {
        match ending {
            Ending::Close { still_sending } => self.connection.finish(still_sending).await,
            Ending::Refuse(fault) => {
                let front = self.connection.peer.remote;
                warn_throttled!(%front, cause = %fault, "closed an AJP connection");
                if self.send_refusal(fault).await.is_some() {
                    self.connection.finish(true).await;
                }
            }
            Ending::Abort => {}
        }
    }

    async fn send_refusal(&mut self, fault: Fault) -> Option<()> {
        let refusal = Refusal::new(fault.status()?, fault.to_string());
        let answer = refusal.report(&*self.ajp.dispatcher, &self.connection.peer, b"");
        let (head, body) = answer.response.into_parts();
        let output = &mut self.output;
        response::head(output, head.status, &head.headers, body.length(), self.ajp.packet_size)
            .ok()?;
        response::body(output, body.as_bytes()?);
        response::end(output, false);
        self.send_all().await.ok()
    }
}
