//! `cofferdam proxy` as it starts by default, against nginx, HAProxy and the previous release.

use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::http;
use crate::bench::lab::Lab;
use crate::bench::load::{Load, Transport, connect, get_on};
use crate::bench::peers::Peer::{Baseline, Cofferdam, Haproxy, Nginx, PlainHaproxy, PlainNginx};
use crate::bench::peers::{FILES, Server, Upstream};
use crate::bench::report::Bound::{AtLeast, AtMost};
use crate::bench::report::{Table, Targets, figure};

/// Long enough for every thread to go to sleep between two requests.
const PAUSE: Duration = Duration::from_micros(500);
const REQUESTS_A_ROUND: u32 = 400;

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let mut targets = Targets::new();
    let mut compare = |what: &str, proxies: &[Rc<Server>], load, goal| {
        let results = lab.compare(proxies, load, lab.options.rounds)?;
        http::print(&format!("A proxy in front of nginx: {what}"), &results);
        let rivals = [
            ("with the same headers", [Nginx, Haproxy], goal),
            ("at their plainest", [PlainNginx, PlainHaproxy], 1.0),
        ];
        for (how, rivals, goal) in rivals {
            if let Some(ratio) = http::rate_ratio(&results, &rivals) {
                let what = format!("Rate for {what}, against the better of both {how}");
                targets.check(&what, ratio, AtLeast(goal), "×");
            }
        }
        anyhow::Ok(())
    };

    let fixed_reply = lab.server(Nginx)?;
    let usual = proxies(lab, &fixed_reply)?;
    compare("small answers", &usual, Load::HELLO, 1.1)?;
    let browser = Load { transport: Transport::Browser, ..Load::HELLO };
    compare("a browser's headers", &usual, browser, 1.0)?;
    compare("1,000 connections", &usual, Load { connections: 1000, ..Load::HELLO }, 1.0)?;

    let closing = lab.launcher.nginx_that_closes()?;
    compare("a new upstream connection each time", &proxies(lab, &closing)?, Load::HELLO, 1.0)?;

    let files = lab.launcher.nginx_with_files(false)?;
    let before_files = proxies(lab, &files)?;
    for &(size, path, _) in &FILES[1..] {
        compare(&format!("answers of {size}"), &before_files, Load { path, ..Load::HELLO }, 1.0)?;
    }
    added_latency(lab, &fixed_reply, &usual, &mut targets)?;
    targets.print();
    Ok(())
}

fn proxies(lab: &Lab, upstream: &Server) -> Result<Vec<Rc<Server>>> {
    let address = upstream.address;
    let start = |peer| match peer {
        Cofferdam | Baseline => lab.launcher.default_proxy(peer, address),
        _ => lab.launcher.proxy(peer, Upstream { address, workers: None }),
    };
    let peers = lab.chosen(&[Cofferdam, Baseline, Nginx, Haproxy, PlainNginx, PlainHaproxy]);
    peers.into_iter().map(|peer| lab.warmed(start(peer)?)).collect()
}

/// Asks the upstream and each proxy in turn, one request at a time.
fn added_latency(
    lab: &Lab,
    upstream: &Server,
    proxies: &[Rc<Server>],
    targets: &mut Targets,
) -> Result<()> {
    let servers = [upstream].into_iter().chain(proxies.iter().map(Rc::as_ref));
    let streams = servers.map(|server| connect(server.address)).collect::<Result<Vec<_>>>()?;
    let mut micros = vec![Vec::new(); streams.len()];
    for _ in 0..REQUESTS_A_ROUND * lab.options.rounds {
        for (stream, micros) in streams.iter().zip(&mut micros) {
            thread::sleep(PAUSE);
            let began = Instant::now();
            get_on(stream, Load::HELLO.path)?;
            micros.push(began.elapsed().as_secs_f64() * 1e6);
        }
    }
    micros.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    let percentile =
        |server: usize, percent: usize| micros[server][micros[0].len() * percent / 100];
    let added = |proxy: usize, percent| percentile(proxy + 1, percent) - percentile(0, percent);

    let mut table = Table::new(["Proxy", "p50 µs", "p99 µs"]);
    for (index, proxy) in proxies.iter().enumerate() {
        table.row([proxy.peer.to_string(), figure(added(index, 50)), figure(added(index, 99))]);
    }
    table.print("Latency added at light load");
    let index_of = |peer| proxies.iter().position(|proxy| proxy.peer == peer);
    if let Some((ours, nginx)) = index_of(Cofferdam).zip(index_of(Nginx)) {
        for percent in [50, 99] {
            let what = format!("Latency added at p{percent}, against nginx");
            targets.check(&what, added(ours, percent) / added(nginx, percent), AtMost(1.0), "×");
        }
    }
    Ok(())
}
