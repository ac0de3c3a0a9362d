//! Generated requests and responses, sent directly and through the proxy, and compared.

use std::io::Write;
use std::ops::Range;
use std::sync::mpsc;
use std::thread;

use fastrand::Rng;

use crate::Proxy;
use crate::message::{Message, upstream};
use crate::support::Client;

/// Cases on each of four threads.
const BATCH: u64 = 750;

const METHODS: &str = "GET GET GET HEAD POST POST PUT PATCH DELETE OPTIONS PROPFIND MKCOL PURGE";
const PATH_PIECES: &str = "a Report 42 x.y .hidden ... WEB-INF ;old ;v=1,2 ;jsessionid=AB.n1 \
    %2F %2f %5C %2B + %20 %25 %2541 %3B %3F %23 %41 %7E ~ %C3%A9 %c3%a9 %C7%D1 %FF é 한 [1] {id} \
    @acme https: = & , ! $ ' ( ) * | ^";
const QUERY_PIECES: &str = "q a=1 = & && ; + %20 %26 %zz % %00 %C7%D1 ? / /../ // \\ [] {} | ^ ` \
    ' é \" < > : @";
/// The two bytes of a Korean letter in EUC-KR.
const NOT_UTF8: &[u8] = b"\xC7\xD1";
const REQUEST_HEADERS: &str = "Accept accept-language Accept-Encoding Authorization Cookie \
    Content-Type Content-Encoding If-None-Match Range Referer Origin SOAPAction User-Agent \
    X-API-Key X-CSRFToken DNT Depth Cache-Control";
const RESPONSE_HEADERS: &str = "Set-Cookie set-cookie2 Content-Type Content-Encoding ETag Location \
    WWW-Authenticate Vary Server Cache-Control Content-Disposition X-XSS-Protection x_under_score \
    Link DAV Retry-After Content-Range";
const VALUE_PIECES: [&[u8]; 12] = [
    b"a",
    b"Text",
    b"a=b; c=d",
    b", ",
    b"\"quo ted\"",
    b" ",
    b"\t",
    b"%0A",
    b"*/*",
    b":",
    "é".as_bytes(),
    NOT_UTF8,
];
const STATUSES: [u16; 18] =
    [200, 200, 200, 201, 204, 206, 207, 299, 301, 304, 400, 401, 404, 418, 429, 500, 502, 503];

/// The manual lists these, and the ones below, as what the proxy changes.
const ADDED_TO_REQUESTS: &str = "forwarded x-forwarded-for x-forwarded-proto x-forwarded-host \
    x-forwarded-port x-request-id via connection";
const ADDED_TO_RESPONSES: &str = "date x-request-id";

fn pick<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    random.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

fn target(random: &mut Rng) -> Vec<u8> {
    // A plain first segment, since a path that begins with `//` is forwarded in canonical form.
    let mut target = b"/app".to_vec();
    for _ in 0..random.usize(..5) {
        target.extend(b"/");
        for _ in 0..random.usize(..4) {
            let piece = pick(random, PATH_PIECES);
            // An empty segment with a parameter is refused, as the Servlet specification has it.
            let separators = ["/", "%2F", "%2f", "%5C"];
            if !piece.starts_with(';')
                || !separators.iter().any(|it| target.ends_with(it.as_bytes()))
            {
                target.extend(piece.bytes());
            }
        }
    }
    if random.bool() {
        target.push(b'?');
        for _ in 0..random.usize(..6) {
            let is_raw = random.u8(..20) == 0;
            target.extend(if is_raw { NOT_UTF8 } else { pick(random, QUERY_PIECES).as_bytes() });
        }
    }
    target
}

fn message(random: &mut Rng, first_line: Vec<u8>, names: &str, has_body: bool) -> Message {
    let mut message = Message { first_line, ..Message::default() };
    for _ in 0..random.usize(..8) {
        let pieces = (0..random.usize(..5)).map(|_| random.choice(VALUE_PIECES).unwrap());
        let value = pieces.collect::<Vec<_>>().concat().trim_ascii().to_vec();
        message.headers.push((pick(random, names).into(), value));
    }
    if has_body {
        let is_large = random.u8(..20) == 0;
        let sizes = if is_large { [65_535, 65_536, 65_537, 300_000] } else { [0, 1, 100, 5000] };
        let mut body = vec![0; random.choice(sizes).unwrap()];
        random.fill(&mut body);
        message.headers.push(if random.bool() {
            ("Transfer-Encoding".into(), b"chunked".into())
        } else {
            ("Content-Length".into(), body.len().to_string().into())
        });
        message.body = body;
    }
    message
}

fn request(case: u64) -> Message {
    let random = &mut Rng::with_seed(case);
    let method = pick(random, METHODS);
    let first_line = [method.as_bytes(), b" ", &target(random), b" HTTP/1.1"].concat();
    let has_body = method.starts_with('P') || random.u8(..10) == 0;
    let mut request = message(random, first_line, REQUEST_HEADERS, has_body);
    let host = pick(random, "shop.test Shop.Test:8443 shop.test. 10.0.0.1:80 [::1]:8080");
    request.headers.insert(0, ("Host".into(), host.into()));
    request.headers.push(("X-Case".into(), case.to_string().into()));
    request
}

fn response(request: &Message) -> Vec<u8> {
    let random = &mut Rng::with_seed(!request.header("x-case").unwrap().parse::<u64>().unwrap());
    let status = http::StatusCode::from_u16(random.choice(STATUSES).unwrap()).unwrap();
    let reason = status.canonical_reason().filter(|_| random.bool()).unwrap_or("Something Else");
    let first_line = format!("HTTP/1.1 {} {reason}", status.as_u16()).into();
    let has_body = ![204, 304].contains(&status.as_u16());
    let mut response = message(random, first_line, RESPONSE_HEADERS, has_body);
    if is_head(request) {
        response.headers.retain(|(name, _)| name != "Transfer-Encoding");
        response.body.clear();
    }
    response.encode(random.usize(50..100_000))
}

fn is_head(request: &Message) -> bool {
    request.first_line.starts_with(b"HEAD ")
}

/// Drops the `added` headers. Only headers of one name have an order that matters.
fn without(mut message: Message, added: &str) -> Message {
    let is_added = |name: &str| added.split_whitespace().any(|it| it.eq_ignore_ascii_case(name));
    message.headers.retain(|(name, _)| !is_added(name));
    message.headers.sort_by_key(|(name, _)| name.to_ascii_lowercase());
    message
}

/// Replaces chunks by the length of the body.
fn with_length(mut message: Message) -> Message {
    for header in &mut message.headers {
        if header.0 == "Transfer-Encoding" {
            *header = ("Content-Length".into(), message.body.len().to_string().into());
        }
    }
    message
}

/// Percent-encodes what a URL may not hold. In a target that is not UTF-8, that is all but ASCII.
fn with_escapes(request: Message) -> Message {
    let is_utf8 = str::from_utf8(&request.first_line).is_ok();
    let escape = |byte: &u8| {
        let is_allowed = !b"\"<>".contains(byte) && (is_utf8 || byte.is_ascii());
        if is_allowed { vec![*byte] } else { format!("%{byte:02X}").into_bytes() }
    };
    Message { first_line: request.first_line.iter().flat_map(escape).collect(), ..request }
}

/// An empty body needs no length, unless its method expects a body.
fn without_needless_length(mut request: Message) -> Message {
    let expects_body = ["POST ", "PUT ", "PATCH "].map(str::as_bytes);
    if request.body.is_empty() && !expects_body.iter().any(|it| request.first_line.starts_with(it))
    {
        request.headers.retain(|(name, _)| name != "Content-Length");
    }
    request
}

#[test]
fn both_ends_see_the_same_messages_as_without_the_proxy() {
    let batches = [0, 1, 2, 3].map(|n| thread::spawn(move || compare(n * BATCH..(n + 1) * BATCH)));
    let mut failures = batches.map(|batch| batch.join().unwrap()).concat();
    failures.sort_by_key(String::len);
    let shortest = failures[..failures.len().min(10)].join("\n\n");
    assert!(failures.is_empty(), "{} differ, such as:\n\n{shortest}", failures.len());
}

/// Describes each of `cases` that the proxy changed in a way that the manual does not list.
fn compare(cases: Range<u64>) -> Vec<String> {
    let (record, seen) = mpsc::channel();
    let application = upstream(move |request, stream| {
        let response = response(&request);
        record.send(request).unwrap();
        stream.write_all(&response)
    });
    let proxy = Proxy::before(application, &[]);
    let mut clients = [application, proxy.address].map(Client::connect);

    let mut failures = Vec::new();
    for case in cases {
        let request = request(case);
        let [direct, proxied] = clients.each_mut().map(|client| {
            let response = exchange(client, &request, 50 + case as usize * 7);
            (seen.try_recv().ok(), response)
        });
        let (Some(sent), Some(forwarded)) = (direct.0, proxied.0) else {
            failures.push(format!("{request:?}\nwas refused: {:?}", proxied.1));
            clients[1] = Client::connect(proxy.address);
            continue;
        };
        let [sent, forwarded] =
            [with_length(with_escapes(sent)), forwarded].map(without_needless_length);
        let [answered, relayed] = [direct.1, proxied.1].map(with_length);
        let pairs = [
            (without(sent, ""), without(forwarded, ADDED_TO_REQUESTS)),
            (without(answered, ""), without(relayed, ADDED_TO_RESPONSES)),
        ];
        for (expected, actual) in pairs.iter().filter(|(expected, actual)| expected != actual) {
            failures.push(format!("case {case}: {expected:?}\nbecame {actual:?}"));
        }
    }
    failures
}

fn exchange(client: &mut Client, request: &Message, chunk_size: usize) -> Message {
    client.send(request.encode(chunk_size));
    let mut response = Message::read_head(&mut client.0).unwrap();
    if !is_head(request) {
        response.read_body(&mut client.0).unwrap();
    }
    response
}
