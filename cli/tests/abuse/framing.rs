//! Requests that two parsers could end in different places (RFC 9112, sections 2.2, 5, 6 and 7.1).

use std::io::Read;

use crate::server::Server;
use crate::support::Client;

const HIDDEN: &str = "GET /demo/hidden HTTP/1.1\r\nHost: t\r\nConnection: close\r\n\r\n";
const CHUNKED: &str = "Transfer-Encoding: chunked\r\n";

fn post(fields: &str, body: &str) -> String {
    format!("POST /demo/echo HTTP/1.1\r\nHost: t\r\n{fields}\r\n{body}")
}

/// Sends `request` with another behind it, and returns the statuses that come before the close.
fn statuses(server: &Server, request: &str) -> Vec<u16> {
    let (mut client, mut answers) = (Client::connect(server.address), String::new());
    let closed = client.send(format!("{request}{HIDDEN}")).0.read_to_string(&mut answers);
    closed.unwrap_or_else(|error| panic!("{error} after {request:?} and {answers:?}"));
    answers.split("HTTP/1.1 ").skip(1).map(|answer| answer[..3].parse().unwrap()).collect()
}

fn assert_answers(cases: impl IntoIterator<Item = String, IntoIter: Send>, expected: &[u16]) {
    let (server, cases) = (Server::start(""), cases.into_iter());
    let answered = cases.map(|request| (statuses(&server, &request), request));
    let wrong: Vec<_> =
        server.serves_during(|| answered.filter(|(got, _)| got != expected).collect());
    assert!(wrong.is_empty(), "expected {expected:?}: {wrong:#?}");
}

#[test]
fn a_doubtful_length_is_refused_and_nothing_after_it_is_read() {
    let fields = [
        "Content-Length : 5\r\n",
        "Content-Length\t: 5\r\n",
        " Content-Length: 5\r\n",
        "Content-Length:\r\n 5\r\n",
        "Content-Length:\r\n",
        "Content-Length: +5\r\n",
        "Content-Length: 0x5\r\n",
        "Content-Length: 5 0\r\n",
        "Content-Length: 5, 0\r\n",
        "Content-Length: 5\0\r\n",
        "Content-Length: 18446744073709551621\r\n",
        "Padding: a\rContent-Length: 5\r\n",
        "\rContent-Length: 5\r\n",
    ];
    assert_answers(fields.map(|fields| post(fields, "0\r\n\r\n")), &[400]);
}

#[test]
fn a_doubtful_coding_is_refused_and_nothing_after_it_is_read() {
    let fields = [
        "Transfer-Encoding : chunked\r\n",
        "Transfer-Encoding:\r\n chunked\r\n",
        "Transfer-Encoding:\r\n",
        "Transfer-Encoding: \x0bchunked\r\n",
        "Transfer-Encoding: xchunked\r\n",
        "Transfer-Encoding: \"chunked\"\r\n",
        "Transfer-Encoding: chunked, identity\r\n",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: identity\r\n",
        "Transfer-Encoding: identity\r\nContent-Length: 5\r\n",
        "Transfer-Encoding: chunked\nContent-Length: 5\r\n",
        "Padding: a\rTransfer-Encoding: chunked\r\n",
    ];
    let old = post(&format!("{CHUNKED}Connection: keep-alive\r\n"), "0\r\n\r\n");
    let cases = fields.map(|fields| post(fields, "0\r\n\r\n"));
    assert_answers(cases.into_iter().chain([old.replace("HTTP/1.1", "HTTP/1.0")]), &[400]);
}

#[test]
fn a_doubtful_chunk_is_refused_and_nothing_after_it_is_read() {
    let bodies = [
        "\r\n\r\n",
        "-1\r\na\r\n0\r\n\r\n",
        "+1\r\na\r\n0\r\n\r\n",
        " 1\r\na\r\n0\r\n\r\n",
        "0x1\r\na\r\n0\r\n\r\n",
        "0_1\r\na\r\n0\r\n\r\n",
        "0 1\r\na\r\n0\r\n\r\n",
        "10000000000000001\r\na\r\n0\r\n\r\n",
        "1\na\r\n0\r\n\r\n",
        "1\ra\r\n0\r\n\r\n",
        "1;x\na\r\n0\r\n\r\n",
        "1;x\ry\r\na\r\n0\r\n\r\n",
        "1\r\na\n0\r\n\r\n",
        "1\r\na0\r\n\r\n",
        "1\r\nabc\r\n0\r\n\r\n",
        "0\n\n",
        "0\r\n\n",
        "0\r\nTrailer: t\n\n",
        "0\r\nTrailer: t\r\n\n",
        "0\r\n",
    ];
    assert_answers(bodies.map(|body| post(CHUNKED, body)), &[400]);
}

#[test]
fn extensions_and_trailers_are_bounded() {
    let padding = "x".repeat(17 * 1024);
    let many = format!("1;{}\r\na\r\n", &padding[..4000]).repeat(10) + "0\r\n\r\n";
    let bodies =
        [format!("1;{padding}\r\na\r\n0\r\n\r\n"), format!("0\r\nT: {padding}\r\n\r\n"), many];
    assert_answers(bodies.map(|body| post(CHUNKED, &body)), &[400]);
}

/// Otherwise the tests above would pass on a server that never reads a second request.
#[test]
fn an_odd_but_clear_framing_is_served_with_the_request_behind_it() {
    let cases = [
        post("Content-Length: 005\r\n", "hello"),
        post("Content-Length:\t5 \r\n", "hello"),
        post("Content-Length: 5\r\nContent-Length: 5\r\n", "hello"),
        post("Content-Length: 5\r\n", "hello").replace("\r\n", "\n"),
        post("transfer-encoding: CHUNKED\r\n", "00A ;x=\"y\"\r\n0123456789\r\n0\r\n\r\n"),
        post(CHUNKED, "0\r\nContent-Length: 99\r\n\r\n"),
    ];
    assert_answers(cases, &[200, 200]);
}
