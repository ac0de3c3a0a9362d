//! Passes a response on to the client: whole, as a stream, or as a tunnel.

use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::{Bytes, BytesMut};
use cofferdam_connector::reactor::{now, sleep, spawn_local};
use cofferdam_connector::server::Answer;
use cofferdam_connector::{BUFFERED_BODY, Body, BodyError, tunnel};
use futures_lite::FutureExt;
use futures_lite::future::{pending, poll_once};
use http::{HeaderMap, Response, StatusCode, response};

use super::failure;
use super::headers;
use super::hold::TransferGuard;
use super::transfer::{Stop, Transfer};
use crate::spool::SpoolSender;

/// Answers with a response that does not switch protocols.
pub(crate) async fn answer(mut transfer: TransferGuard, head: response::Parts) -> Answer {
    let (beginning, has_ended) = match gather(&mut transfer).await {
        Ok(gathered) => gathered,
        Err(stop) => return transfer.give_up(stop),
    };
    if has_ended {
        let body = match complete(transfer) {
            Some(trailers) => Body::from(beginning).with_trailers(trailers),
            None => Body::from(beginning),
        };
        return Response::from_parts(head, body).into();
    }
    if transfer.holds_stream() {
        transfer.activity("receiving the upstream's response");
        transfer.record_progress();
    } else {
        transfer.leave_places();
    }
    let length = transfer.call.remaining().map(|rest| rest.saturating_add(beginning.len() as u64));
    let (sender, body) = transfer.lease.upstreams.spool_for(&transfer.lease.state).pipe(length);
    spawn_local(stream(transfer, sender, beginning));
    Response::from_parts(head, body).into()
}

/// Returns what goes out with the head, and whether that is all: a short body is awaited whole,
/// and of any other only what has arrived is taken.
async fn gather(transfer: &mut Transfer) -> Result<(Bytes, bool), Stop> {
    let (mut first, mut joined) = (Bytes::new(), BytesMut::new());
    let has_ended = loop {
        let next = if transfer.is_short() {
            Some(transfer.chunk().await)
        } else if first.len() + joined.len() < BUFFERED_BODY {
            poll_once(transfer.chunk()).await
        } else if transfer.call.remaining() == Some(0)
            && joined.is_empty()
            && let Some(charged) = transfer.lease.state.memory().hold(&first)
        {
            first = charged;
            poll_once(transfer.chunk()).await
        } else {
            None
        };
        match next.transpose()? {
            Some(Some(chunk)) if first.is_empty() && joined.is_empty() => first = chunk,
            Some(Some(chunk)) => {
                joined.extend_from_slice(&std::mem::take(&mut first));
                joined.extend_from_slice(&chunk);
            }
            end => break end.is_some(),
        }
    };
    Ok((if joined.is_empty() { first } else { joined.freeze() }, has_ended))
}

/// Frees the places and the connection of a response that has ended, and returns its trailers.
fn complete(transfer: TransferGuard) -> Option<HeaderMap> {
    let mut transfer = transfer.into_inner();
    let mut trailers = transfer.call.take_trailers();
    transfer.complete();
    if let Some(trailers) = &mut trailers {
        headers::filter_response_trailers(trailers);
    }
    trailers
}

async fn stream(mut transfer: TransferGuard, mut sender: SpoolSender, beginning: Bytes) {
    let state = Arc::clone(&transfer.lease.state);
    let is_endless = transfer.is_event_stream() && transfer.call.remaining().is_none();
    let drained = async {
        if is_endless {
            state.until_reconnect().await
        } else {
            pending().await
        }
        None
    };
    let pumped = async { Some(pump(&mut transfer, &mut sender, beginning).await) };
    let Some(pumped) = pumped.or(drained).await else {
        drop(transfer);
        return sender.finish(Ok(None)).await;
    };
    match pumped {
        Ok(last) => {
            // The places first: a client that has its last byte may ask again at once.
            let trailers = complete(transfer);
            let sent = sender.send(last).await;
            sender.finish(sent.map(|()| trailers)).await;
        }
        Err(stop) => {
            let status = transfer.give_up(stop).response.status();
            sender.finish(Err(BodyError::failed(io::Error::other(status.to_string())))).await;
        }
    }
}

/// Passes on the body as it comes. If its length is known, the last bytes are returned instead.
async fn pump(
    transfer: &mut Transfer,
    sender: &mut SpoolSender,
    mut chunk: Bytes,
) -> Result<Bytes, Stop> {
    loop {
        if transfer.call.remaining() != Some(0) {
            send(transfer, sender, std::mem::take(&mut chunk)).await?;
        }
        let client_gone = async {
            sender.closed().await;
            Err(Stop::ClientGone)
        };
        match client_gone.or(transfer.chunk()).await? {
            Some(next) => chunk = next,
            None => return Ok(chunk),
        }
    }
}

/// It waits only while the disk catches up, or if the spool is full.
async fn send(transfer: &mut Transfer, sender: &mut SpoolSender, bytes: Bytes) -> Result<(), Stop> {
    transfer.leaving.record_write();
    let mut sending = pin!(async { sender.send(bytes).await.map_err(|_| Stop::ClientGone) });
    if let Some(sent) = poll_once(&mut sending).await {
        return sent;
    }
    transfer.set_waiting_on_client(true);
    let interrupted = poll_fn(|cx| transfer.poll_interrupt(cx).map(|it| Err(Stop::Interrupt(it))));
    sending.or(interrupted).await?;
    transfer.set_waiting_on_client(false);
    transfer.last_moved = now();
    Ok(())
}

/// Answers with a `101 Switching Protocols`, if the client asked for one.
pub(crate) fn switch(transfer: TransferGuard, head: response::Parts, was_asked: bool) -> Answer {
    let mut transfer = transfer.into_inner();
    if !transfer.holds_stream() {
        transfer.leave_places();
    }
    transfer.activity("tunnelling an upgraded connection");
    transfer.set_waiting_on_client(true);
    let Transfer { call, lease, places, descriptor, stream, .. } = transfer;
    let Some(upstream) = call.into_upgraded().filter(|_| was_asked) else {
        failure::record(&lease.state, lease.member(), None, &"it switched protocols unasked");
        return failure::answer(StatusCode::BAD_GATEWAY);
    };
    let idle_timeout = lease.upstreams.spec.tunnel_idle_timeout;
    let connection_lease = lease.state.take_connection_lease();
    Answer::from(Response::from_parts(head, Body::empty())).on_upgrade(move |client| async move {
        let _kept_until_the_end = (connection_lease, descriptor);
        let interrupted = async {
            match &places {
                Some(places) => drop(poll_fn(|cx| places.pool.poll_interrupt(cx)).await),
                None => poll_fn(|cx| stream.poll_evicted(cx)).await,
            }
        };
        let joined = tunnel::join(client, upstream, |client, last_moved, cx| {
            if client.is_draining() {
                return Poll::Ready(());
            }
            sleep(idle_timeout.saturating_sub(now() - last_moved)).poll(cx)
        });
        joined.or(interrupted).await;
    })
}
