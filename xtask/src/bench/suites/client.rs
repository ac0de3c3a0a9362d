//! The HTTP client against Apache HttpAsyncClient and reqwest.
//!
//! Each is a program that takes `URL IN_FLIGHT SECONDS` and prints `successes failures seconds`.

use std::process::Command;

use anyhow::{Result, bail};

use crate::bench::lab::{JVM_WARM_UP, Lab, interleave};
use crate::bench::load::Load;
use crate::bench::peers::{Peer, debian_version};
use crate::bench::report::Bound::AtLeast;
use crate::bench::report::{Table, Targets, count, times};
use crate::bench::stats::Samples;
use crate::tools::output;

const JARS: &[(&str, &str)] = &[
    ("httpclient5", "libhttpclient5-java"),
    ("httpcore5", "libhttpcore5-java"),
    ("httpcore5-h2", "libhttpcore5-java"),
    ("slf4j-api", "libslf4j-java"),
    ("slf4j-nop", "libslf4j-java"),
];

#[derive(Clone, Copy, PartialEq)]
enum Client {
    Cofferdam,
    Apache,
    Reqwest,
}

const CLIENTS: [(Client, &str); 3] = [
    (Client::Cofferdam, "cofferdam"),
    (Client::Apache, "HttpClient"),
    (Client::Reqwest, "reqwest"),
];

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let url = format!("http://{}{}", lab.server(Peer::Nginx)?.address, Load::HELLO.path);
    let clients: Vec<_> = CLIENTS.into_iter().filter(|(_, name)| lab.options.wants(name)).collect();
    let run = |&(client, _): &_| parse(&output(&mut command(lab, client, &url)?)?);
    let results = interleave("client", lab.options.rounds, &clients, run)?;
    let rates: Vec<_> = results.iter().map(|runs| Samples::of(runs, |&(rate, _)| rate)).collect();
    let ours = clients
        .iter()
        .position(|&(client, _)| client == Client::Cofferdam)
        .map(|index| rates[index].median());

    let mut table = Table::new(["Client", "Requests a second", "Failures", "cofferdam's rate"]);
    let mut targets = Targets::new();
    for ((&(client, name), runs), rate) in clients.iter().zip(&results).zip(&rates) {
        let ratio = ours.unwrap_or(f64::NAN) / rate.median();
        let failures = runs.iter().map(|&(_, failures)| failures).sum();
        table.row([name, &rate.to_string(), &count(failures), &times(ratio)]);
        if ours.is_some() && client != Client::Cofferdam {
            let least = if client == Client::Apache { 2.0 } else { 1.0 };
            targets.check(&format!("Rate, against {name}"), ratio, AtLeast(least), "×");
        }
    }
    table.print("HTTP clients against nginx's fixed reply, 64 in flight");
    targets.print();
    Ok(())
}

fn command(lab: &Lab, client: Client, url: &str) -> Result<Command> {
    let Lab { launcher, options, .. } = lab;
    let mut command = match client {
        Client::Cofferdam => launcher.build(
            "examples/load",
            "--package cofferdam-connector --features client --example load",
        )?,
        Client::Apache => launcher.java("HttpClientPeer", JARS)?,
        Client::Reqwest => launcher.rust_peer("reqwest", "tokio's default runtime")?,
    };
    command.args([url, &Load::HELLO.connections.to_string(), &options.seconds.to_string()]);
    if client == Client::Apache {
        let warm_up = if options.quick { 0 } else { JVM_WARM_UP.as_secs() };
        let settings =
            format!("Apache HttpAsyncClient, 64 pooled connections, warmed for {warm_up} s");
        launcher.describe("HttpClient", &debian_version("libhttpclient5-java")?, &settings);
        command.arg(warm_up.to_string());
    }
    Ok(command)
}

/// Successes a second, and failures.
fn parse(line: &str) -> Result<(f64, u32)> {
    let [successes, failures, seconds] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        bail!("expected `successes failures seconds` from the client, and got {line:?}");
    };
    Ok((successes.parse::<f64>()? / seconds.parse::<f64>()?, failures.parse()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_are_not_part_of_the_rate() {
        assert_eq!(parse("1000 7 2.5\n").unwrap(), (400.0, 7));
        assert!(parse("1000 7\n").is_err());
    }
}
