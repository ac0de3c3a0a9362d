//! A bank's message format over TCP, whose transaction code picks the service group: however many
//! statements are stuck, balances are answered.
//!
//! | Bytes | Field |
//! |---|---|
//! | 4 | Length of the data, in ASCII digits |
//! | 4 | Transaction code |
//! | 3 | Status: `000` in a request, and an HTTP status in its answer |
//!
//! Try `printf 0005BALA00012345 | nc -N 127.0.0.1 7000`, and the same with `STMT`.

use std::borrow::Cow;
use std::time::Duration;

use cofferdam::http::StatusCode;
use cofferdam::tcp::{BadFrame, Framing};
use cofferdam::{App, Listener, Routes, Server, ServerError, Workers, reply, task};

const HEADER: usize = 11;
const LONGEST_DATA: usize = 9999;

struct FixedHeader;

fn code(frame: &[u8]) -> &[u8] {
    &frame[4..8]
}

impl Framing for FixedHeader {
    fn frame_length(&self, input: &[u8], _seen: usize) -> Result<Option<usize>, BadFrame> {
        let Some(digits) = input.get(..4) else { return Ok(None) };
        let length = str::from_utf8(digits).ok().and_then(|it| it.parse::<usize>().ok());
        Ok(Some(HEADER + length.ok_or_else(|| BadFrame::new("the length is not a number"))?))
    }

    fn path(&self, frame: &[u8]) -> Cow<'_, str> {
        Cow::Borrowed(match code(frame) {
            b"BALA" => "/bank/balance",
            b"STMT" => "/bank/statement",
            _ => "/bank/unknown",
        })
    }

    fn payload<'a>(&self, frame: &'a [u8]) -> &'a [u8] {
        &frame[HEADER..]
    }

    fn encode(&self, frame: &[u8], status: StatusCode, body: &[u8], output: &mut Vec<u8>) {
        let (status, data) = match body.len() {
            _ if !status.is_success() => (status, &[][..]),
            ..=LONGEST_DATA => (status, body),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, &[][..]),
        };
        let length = format!("{:04}", data.len());
        output.extend([length.as_bytes(), code(frame), status.as_str().as_bytes(), data].concat());
    }
}

fn start(address: &str) -> Result<Server, ServerError> {
    let routes = Routes::new()
        .post("/balance", |mut request| {
            Ok(reply::text(format!("{} has 100", request.body_mut().text(20)?)))
        })
        .post("/statement", |_| {
            task::sleep(Duration::from_secs(30))?;
            Ok(reply::text("no entries"))
        });
    let bank = App::new("bank", "/bank")
        .handler("/", routes)
        .group("balances", ["/balance"], Workers::new(2..=8).queue(64))
        .group("statements", ["/statement"], Workers::new(2..=2).queue(0));
    let tellers = Listener::tcp("tellers", address, Workers::new(1..=2), FixedHeader);
    Server::builder().listener(tellers).app(bank).start()
}

fn main() -> Result<(), ServerError> {
    start("127.0.0.1:7000")?.run_until_signal()?;
    Ok(())
}

#[test]
fn stuck_statements_leave_balances_alone() {
    use std::io::Write;
    use std::net::{Shutdown, TcpStream};

    let server = start("127.0.0.1:0").unwrap();
    let send = |frames: &str| {
        let mut teller = TcpStream::connect(server.address("tellers").unwrap()).unwrap();
        teller.write_all(frames.as_bytes()).unwrap();
        teller.shutdown(Shutdown::Write).unwrap();
        teller
    };
    let _stuck = send("0001STMT00010001STMT0002");
    let filled = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(5));
        server.in_flight() == 2
    });
    assert!(filled);
    let answers = std::io::read_to_string(send("0001STMT00030001BALA00040000WHAT000")).unwrap();
    assert_eq!(answers, "0000STMT5030009BALA2004 has 1000000WHAT404");
    server.abort();
}
