//! What the server holds for requests that wait on an upstream, and for URLs that never return.

use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::bench::lab::Lab;
use crate::bench::load::{Fleet, Load, Outcome};
use crate::bench::peers::Domain;
use crate::bench::report::Bound::{AtLeast, AtMost, Under};
use crate::bench::report::{Table, Targets, count, figure};
use crate::tools::progress;

/// Requests that are sent before any is awaited. It stays below the upstream's backlog.
const BATCH: u32 = 100;
const PATIENCE: Duration = Duration::from_secs(20);
/// The share of the requests of `junk.lua` that are junk.
const JUNK_SHARE: f64 = 0.9;
/// The paths of the routes in use, with `{id}` as the server writes it.
const IN_USE: [&str; 8] = [
    "/demo/shop/cart",
    "/demo/shop/search",
    "/demo/shop/items/{id}",
    "/demo/api/orders",
    "/demo/api/users/{id}",
    "/demo/api/users/{id}/export",
    "/demo/reports",
    "/demo/hello",
];

pub(crate) fn run(lab: &Lab) -> Result<()> {
    if !lab.options.wants("cofferdam") {
        return Ok(());
    }
    let (requests, urls) = if lab.options.quick { (500, 5_000) } else { (5_000, 1_000_000) };
    waiting_requests(lab, requests).and(junk_urls(lab, urls))
}

fn waiting_requests(lab: &Lab, requests: u32) -> Result<()> {
    progress(format_args!("{requests} waiting requests"));
    let upstream = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    upstream.set_nonblocking(true)?;
    let proxy = Some((upstream.local_addr()?, 600_000));
    let server =
        lab.launcher.cofferdam(&Domain { proxy, places: requests, ..Domain::default() })?;
    let (mut fleet, mut held) = (Fleet::new(server.address, Load::HELLO.path)?, Vec::new());
    // The first request starts whatever starts only once.
    send_and_hold(&mut fleet, 1, &upstream, &mut held)?;
    let (threads_before, bytes_before) = (server.threads()?, server.resident_bytes()?);
    while held.len() < requests as usize {
        let batch = BATCH.min(requests - held.len() as u32);
        send_and_hold(&mut fleet, batch, &upstream, &mut held)?;
    }
    thread::sleep(Duration::from_secs(1));
    let (threads, bytes) = (server.threads()?, server.resident_bytes()?);
    let answered = answer_all(&mut fleet, &held)?;

    let mut table = Table::new(["Waiting requests", "Threads", "Resident, MB"]);
    table.row(["1".to_owned(), threads_before.to_string(), figure(bytes_before / 1e6)]);
    table.row([count(requests), threads.to_string(), figure(bytes / 1e6)]);
    table.print("Proxied requests that wait on an upstream");
    let mut targets = Targets::new();
    targets.check("Threads started for them", threads - threads_before, AtMost(0.0), "");
    let each = (bytes - bytes_before) / f64::from(requests - 1) / 1e3;
    targets.check("Memory for each", each, AtMost(6.0), " KB");
    targets.check("Answered in the end", answered.into(), AtLeast(requests.into()), "");
    targets.print();
    Ok(())
}

/// Sends `requests` more, and waits until the proxy has a connection to the upstream for each.
fn send_and_hold(
    fleet: &mut Fleet,
    requests: u32,
    upstream: &TcpListener,
    held: &mut Vec<TcpStream>,
) -> Result<()> {
    for _ in 0..requests {
        fleet.send()?;
    }
    let (goal, began) = (held.len() + requests as usize, Instant::now());
    while held.len() < goal {
        match upstream.accept() {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                fleet.receive(Duration::from_millis(1), drop)?;
            }
            accepted => held.push(accepted?.0),
        }
        ensure!(began.elapsed() < PATIENCE, "only {} requests reached the upstream", held.len());
    }
    Ok(())
}

/// Returns how many clients got their answer.
fn answer_all(fleet: &mut Fleet, held: &[TcpStream]) -> Result<u32> {
    for mut stream in held {
        stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
    }
    let (mut answered, began) = (0, Instant::now());
    while fleet.in_flight() > 0 && began.elapsed() < PATIENCE {
        fleet.receive(Duration::from_millis(10), |outcome| {
            answered += u32::from(matches!(outcome, Outcome::Succeeded { .. }));
        })?;
    }
    Ok(answered)
}

/// The demo answers junk with 200, which is the harder case for the learner.
fn junk_urls(lab: &Lab, urls: u32) -> Result<()> {
    let server = lab.launcher.cofferdam(&Domain { auto_fence: true, ..Domain::default() })?;
    let paths = IN_USE.map(|route| route.replace("{id}", "42"));
    let seconds = lab.options.seconds;
    let listed = || {
        let learned = server.learned_routes()?;
        let is_listed = |path: &&&str| learned.contains(&format!("GET {path}"));
        anyhow::Ok((IN_USE.iter().filter(is_listed).count(), learned.len()))
    };
    Load::HELLO.run_script(&server, seconds, "paths.lua", &paths)?;
    let (bytes_before, (in_use_before, all_before)) = (server.resident_bytes()?, listed()?);

    let (mut sent, mut run, mut in_use, mut all) = (0.0, 0, in_use_before, all_before);
    while sent < urls.into() {
        progress(format_args!("{} of {} junk URLs", count(sent as u32), count(urls)));
        run += 1;
        let arguments = [&[run.to_string()], &paths[..]].concat();
        let rate = Load::HELLO.run_script(&server, seconds, "junk.lua", &arguments)?.rate;
        ensure!(rate > 0.0, "the server has stopped answering");
        sent += JUNK_SHARE * rate * seconds as f64;
        let now = listed()?;
        (in_use, all) = (in_use.min(now.0), now.1);
    }
    let bytes = server.resident_bytes()?;

    let mut table = Table::new(["Junk URLs", "Resident, MB", "Routes listed"]);
    table.row(["0".to_owned(), figure(bytes_before / 1e6), all_before.to_string()]);
    table.row([count(sent as u32), figure(bytes / 1e6), all.to_string()]);
    table.print("Distinct junk URLs that a fenced pool answers with 200");
    let mut targets = Targets::new();
    targets.check("Growth", (bytes - bytes_before) / 1e6, Under(10.0), " MB");
    let what = "Routes in use that were listed throughout";
    targets.check(what, in_use as f64, AtLeast(IN_USE.len() as f64), "");
    targets.print();
    Ok(())
}
