//! The work that the profile is made of. Code that it leaves out is made small and not quick.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use anyhow::Result;
use fastrand::Rng;

use crate::bench::load::{BROWSER_HEADERS, connect, send_on};
use crate::soak::process::{Port, Process};
use crate::tools::output;

const CLIENTS: u64 = 32;
const REQUESTS_A_CONNECTION: usize = 100;
const NOUNS: [&str; 6] = ["orders", "users", "cart", "search", "reports", "news"];

pub(super) fn run(binary: &Path, folder: &Path) -> Result<()> {
    let start = |name: &str, arguments: &dyn Fn(SocketAddr) -> String| {
        let (port, mut command) = (Port::claim()?, Command::new(binary));
        command.args(arguments(port.address).split(' ')).arg("--state-dir").arg(folder.join(name));
        anyhow::Ok((
            Process::start(&mut command, folder.join(name).with_extension("log"), &port)?,
            port.address,
        ))
    };
    let demo = start("demo", &|own| format!("serve --port={} --admin=127.0.0.1:0", own.port()))?;
    let proxy = start("proxy", &|own| format!("proxy {} --listen={own}", demo.1))?;
    let closing = start_application_that_closes()?;
    let before_closing = start("closing", &|own| format!("proxy {closing} --listen={own}"))?;
    for ((process, address), connections) in [(before_closing, 4), (proxy, 30), (demo, 10)] {
        ask_together(address, connections)?;
        // The counts are written at a clean exit.
        process.terminate()?;
    }
    // The soak has the other protocols, TLS, files and streams.
    let mut soak = Command::new(env::current_exe()?);
    output(soak.args(["soak", "mix", "--seconds", "10", "--binary"]).arg(binary)).map(drop)
}

fn ask_together(address: SocketAddr, connections: usize) -> Result<()> {
    let ask = |seed| {
        let mut rng = Rng::with_seed(seed);
        (0..connections).try_for_each(|_| {
            let stream = connect(address)?;
            (0..REQUESTS_A_CONNECTION)
                .try_for_each(|_| send_on(&stream, &request(address, &mut rng)))
        })
    };
    thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|seed| scope.spawn(move || ask(seed))));
        clients.into_iter().try_for_each(|it| it.join().expect("a client does not panic"))
    })
}

fn request(host: SocketAddr, rng: &mut Rng) -> String {
    let [noun, other] = [(); 2].map(|()| NOUNS[rng.usize(..NOUNS.len())]);
    let (method, path, body) = match rng.u8(..8) {
        0 | 1 => ("GET", "hello".into(), ""),
        2 | 3 => ("GET", format!("{noun}/{other}"), ""),
        4 | 5 => ("GET", format!("api/{noun}/{}/{other}", rng.u16(..)), ""),
        6 => ("GET", format!("{noun}?page={}&sort={other}", rng.u8(..)), ""),
        _ => ("POST", format!("api/{noun}"), r#"{"method":"add","count":1}"#),
    };
    let mut head = format!("{method} /demo/{path} HTTP/1.1\r\nHost: {host}\r\n");
    if rng.bool() {
        head.extend(BROWSER_HEADERS.lines().flat_map(|line| [line, "\r\n"]));
    }
    if !body.is_empty() {
        head += &format!("Content-Type: application/json\r\nContent-Length: {}\r\n", body.len());
    }
    head + "\r\n" + body
}

/// Like gunicorn, it takes one request on a connection. Some of its answers are long.
fn start_application_that_closes() -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for (number, mut stream) in listener.incoming().flatten().enumerate() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.take_while(|line| !line.is_empty()).for_each(drop);
            let length = if number % 16 == 0 { 300_000 } else { 2_000 };
            let head = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}");
            _ = stream.write_all(format!("{head}\r\n\r\n{}", "x".repeat(length)).as_bytes());
        }
    });
    Ok(address)
}
