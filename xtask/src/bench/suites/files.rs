//! Static files beside nginx: by size, and by the way that clients connect.

use std::rc::Rc;

use anyhow::Result;

use super::http;
use crate::bench::lab::Lab;
use crate::bench::load::{Load, Transport};
use crate::bench::peers::Peer::{Baseline, Cofferdam, Nginx};
use crate::bench::peers::{Domain, FILES, Server};
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::Targets;

pub(crate) fn sizes(lab: &Lab) -> Result<()> {
    let (servers, mut targets) = (start(lab, false)?, Targets::new());
    for (size, path, _) in FILES {
        let title = format!("A file of {size}");
        compare(lab, &title, &servers, Load { path, ..Load::HELLO }, &mut targets)?;
    }
    targets.print();
    Ok(())
}

pub(crate) fn connections(lab: &Lab) -> Result<()> {
    let (plain, secure, mut targets) = (start(lab, false)?, start(lab, true)?, Targets::new());
    for (title, transport, servers) in [
        ("A new connection for each request", Transport::NewConnection, &plain),
        ("A TLS handshake for each request", Transport::NewTlsConnection, &secure),
        ("Requests over TLS", Transport::Tls, &secure),
        ("HTTP/2 over TLS, 8 streams on each of 8 connections", Transport::Http2, &secure),
    ] {
        let load = Load { path: FILES[0].1, transport, ..Load::HELLO };
        compare(lab, title, servers, load, &mut targets)?;
    }
    targets.print();
    Ok(())
}

fn start(lab: &Lab, tls: bool) -> Result<Vec<Rc<Server>>> {
    let start = |peer| match peer {
        Nginx => lab.launcher.nginx_with_files(tls),
        _ => lab.launcher.serve(peer, &Domain { files: true, tls, ..Domain::default() }),
    };
    let peers = lab.chosen(&[Cofferdam, Baseline, Nginx]);
    peers.into_iter().map(|peer| start(peer).map(Rc::new)).collect()
}

fn compare(
    lab: &Lab,
    title: &str,
    servers: &[Rc<Server>],
    load: Load,
    targets: &mut Targets,
) -> Result<()> {
    let results = lab.compare(servers, load, lab.options.rounds)?;
    http::print(title, &results);
    if let Some(ratio) = http::rate_ratio(&results, &[Nginx]) {
        targets.check(&format!("{title}: rate, against nginx"), ratio, AtLeast(0.9), "×");
    }
    Ok(())
}
