//! Start-up time, and memory: under load, through a huge body, and for idle connections.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::bench::lab::{Lab, interleave};
use crate::bench::load::{Load, connect, get_on};
use crate::bench::peers::Peer::{Cofferdam, Tomcat};
use crate::bench::peers::Server;
use crate::bench::report::Bound::{AtMost, Under};
use crate::bench::report::{Table, Targets, figure};
use crate::bench::stats::Samples;
use crate::tools::progress;

const MIB: usize = 1 << 20;

struct Footprint {
    start_ms: Samples,
    loaded_mb: Samples,
    echo_growth_mb: f64,
    idle: Idle,
}

struct Idle {
    bytes_each: f64,
    cpu_percent: f64,
}

pub(crate) fn run(lab: &Lab) -> Result<()> {
    let (peers, rounds) = (lab.chosen(&[Cofferdam, Tomcat]), lab.options.rounds);
    let (echo_mib, connections, watch) =
        if lab.options.quick { (64, 1_000, 1) } else { (1024, 10_000, 20) };
    let loaded = lab.measure(&peers, Load::HELLO, rounds)?;
    let starts = interleave("start to first answer", rounds, &peers, |&peer| {
        lab.launcher.start(peer)?.first_answer()
    })?;

    let mut footprints = Vec::new();
    for (&peer, starts) in peers.iter().zip(starts) {
        // New servers: memory that an earlier load left free would hide any growth.
        progress(format_args!(
            "{peer}: {echo_mib} MiB through /echo, then {connections} idle connections"
        ));
        let echo_growth_mb = echo(&lab.launcher.start(peer)?, echo_mib)? / 1e6;
        let idle = idle(&lab.launcher.start(peer)?, connections, Duration::from_secs(watch))?;
        let start_ms = Samples::of(&starts, |time| time.as_secs_f64() * 1e3);
        footprints.push(Footprint {
            start_ms,
            loaded_mb: loaded[&peer].resident_mb.clone(),
            echo_growth_mb,
            idle,
        });
    }

    let mut table = Table::new([
        "Server",
        "Start to first answer, ms",
        "Resident under load, MB",
        "Growth through `/echo`, MB",
        "Bytes an idle connection",
        "Idle CPU, %",
    ]);
    for (peer, Footprint { start_ms, loaded_mb, echo_growth_mb, idle }) in
        peers.iter().zip(&footprints)
    {
        let once = [*echo_growth_mb, idle.bytes_each, idle.cpu_percent].map(figure);
        table.row(
            [peer.to_string(), start_ms.to_string(), loaded_mb.to_string()].into_iter().chain(once),
        );
    }
    table.print(&format!(
        "Footprint, with {echo_mib} MiB to a slow reader and {connections} idle connections"
    ));
    if peers.first() == Some(&Cofferdam) {
        judge(&footprints[0], footprints.get(1)).print();
    }
    Ok(())
}

fn judge(ours: &Footprint, tomcat: Option<&Footprint>) -> Targets {
    let mut targets = Targets::new();
    if let Some(tomcat) = tomcat {
        let start = ours.start_ms.median() / tomcat.start_ms.median();
        targets.check("Start to first answer, against Tomcat", start, Under(0.1), "×");
        let memory = ours.loaded_mb.median() / tomcat.loaded_mb.median();
        targets.check("Memory under load, against Tomcat", memory, Under(0.1), "×");
    }
    targets.check("Growth through `/echo`", ours.echo_growth_mb, Under(16.0), " MB");
    targets.check("Memory of an idle connection", ours.idle.bytes_each, AtMost(1024.0), " B");
    // The watchdog's patrol takes up to 0.2% with no connection open, and /proc counts in ticks.
    targets.check("CPU with idle connections, of one core", ours.idle.cpu_percent, Under(0.3), "%");
    targets
}

/// The server's greatest growth, in bytes, while it echoes a body that is sent at full speed.
fn echo(server: &Server, mib: usize) -> Result<f64> {
    server.first_answer()?;
    let before = server.resident_bytes()?;
    let stream = connect(server.address)?;
    thread::scope(|scope| {
        scope.spawn(|| upload(&stream, mib));
        let peak = read_slowly(&stream, mib, server);
        // This ends an upload that the server has stopped reading.
        let _ = stream.shutdown(Shutdown::Both);
        Ok(peak.with_context(|| format!("{} did not echo the whole body", server.peer))? - before)
    })
}

fn upload(mut stream: &TcpStream, mib: usize) -> io::Result<()> {
    // The answer to HTTP/1.0 is never chunked, so its bytes can simply be compared.
    let head = format!(
        "POST /demo/echo HTTP/1.0\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n",
        mib * MIB
    );
    stream.write_all(head.as_bytes())?;
    (0..mib).try_for_each(|index| stream.write_all(&vec![index as u8; MIB]))
}

/// Reads nothing for a second, and then at most 200 MiB a second. Returns the server's peak size.
fn read_slowly(stream: &TcpStream, mib: usize, server: &Server) -> Result<f64> {
    thread::sleep(Duration::from_secs(1));
    let mut answer = BufReader::new(stream);
    let head = (&mut answer).lines().take_while(|line| !matches!(line.as_deref(), Ok("")));
    let head = head.collect::<io::Result<Vec<_>>>()?.join("\n");
    ensure!(head.split_whitespace().nth(1) == Some("200"), "it answered:\n{head}");
    let (mut peak, mut block) = (0.0, vec![0; MIB]);
    for index in 0..mib {
        peak = server.resident_bytes()?.max(peak);
        answer.read_exact(&mut block)?;
        ensure!(block == vec![index as u8; MIB], "MiB {index} came back changed");
        thread::sleep(Duration::from_millis(5));
    }
    Ok(peak)
}

/// Opens connections that each make one request, and watches the server while they are silent.
fn idle(server: &Server, connections: u32, watch: Duration) -> Result<Idle> {
    server.first_answer()?;
    let before = server.resident_bytes()?;
    let open = |_| {
        let stream = connect(server.address)?;
        get_on(&stream, Load::HELLO.path).map(|()| stream)
    };
    let streams = (0..connections).map(open).collect::<Result<Vec<_>>>()?;
    thread::sleep(Duration::from_secs(1));
    let cpu_before = server.cpu_seconds()?;
    thread::sleep(watch);
    let idle = Idle {
        cpu_percent: 100.0 * (server.cpu_seconds()? - cpu_before) / watch.as_secs_f64(),
        bytes_each: (server.resident_bytes()? - before) / f64::from(connections),
    };
    for stream in &streams {
        get_on(stream, Load::HELLO.path)
            .with_context(|| format!("{} dropped an idle connection", server.peer))?;
    }
    Ok(idle)
}
