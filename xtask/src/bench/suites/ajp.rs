//! The AJP listener's cost against Tomcat's, each behind an Apache httpd with the same settings.

use anyhow::Result;

use super::http;
use crate::bench::lab::Lab;
use crate::bench::load::Load;
use crate::bench::peers::Domain;
use crate::bench::peers::Peer::{Cofferdam, Tomcat};
use crate::bench::report::Bound::AtMost;
use crate::bench::report::Targets;

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let mut servers = Vec::new();
    for peer in lab.chosen(&[Cofferdam, Tomcat]) {
        let server = match peer {
            Cofferdam => lab.launcher.cofferdam(&Domain { ajp: true, ..Domain::default() })?,
            _ => lab.launcher.tomcat_over_ajp()?,
        };
        servers.push(lab.warmed(lab.launcher.behind_httpd(server)?)?);
    }
    let results = lab.compare(&servers, Load::HELLO, lab.options.rounds)?;
    http::print("AJP behind Apache httpd, whose own CPU is not counted, 64 connections", &results);
    let mut targets = Targets::new();
    if let Some(ratio) = http::cpu_ratio(&results, &[Tomcat]) {
        targets.check("CPU a request, against Tomcat's AJP connector", ratio, AtMost(0.5), "×");
    }
    targets.print();
    Ok(())
}
