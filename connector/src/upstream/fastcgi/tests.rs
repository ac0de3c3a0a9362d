use http::Request;

use super::records::{self, MAX_CONTENT};
use super::{Variables, fuzzing};

const END: &[u8] = &[1, 3, 0, 1, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

/// Records of three bytes and some padding, with the error stream in between.
fn output(text: &str) -> Vec<u8> {
    let record = |part: &[u8]| {
        [&[1, 6, 0, 1, 0, part.len() as u8, 2, 0], part, b"..", &[1, 7, 0, 1, 0, 1, 0, 0], b"!"]
            .concat()
    };
    text.as_bytes().chunks(3).flat_map(record).collect()
}

#[test]
fn a_response_is_the_same_however_it_arrives() {
    let ended = |text| [&output(text), END].concat();
    let overloaded = [&END[..12], &[2, 0, 0, 0]].concat();
    let cases = [
        (ended("A: b\r\n\r\nhello"), Some((200, "hello"))),
        (ended("Status: 404 Not Found\nA: b\n\n\nx"), Some((404, "\nx"))),
        (ended("Location: /a\r\n\r\n"), Some((302, ""))),
        (ended("Location: /a\r\nStatus: 201\r\n\r\n"), Some((201, ""))),
        (ended("Status: 304\r\n\r\nstray"), Some((304, ""))),
        (ended("Content-Length: 2\r\n\r\nhello"), Some((200, "he"))),
        (output("Content-Length: 2\r\n\r\nhe"), Some((200, "he"))),
        (ended("Content-Length: 9\r\n\r\nhello"), None),
        (ended("Content-Length: 1\r\nContent-Length: 2\r\n\r\nab"), None),
        (output("A: b\r\n\r\nthe worker dies"), None),
        (ended("Status: 101\r\n\r\n"), None),
        (ended("Status: 2000\r\n\r\n"), None),
        (ended("\r\nhello"), None),
        (ended("A: b\r\n"), None),
        (ended(&format!("A: {}\r\n\r\n", "b".repeat(70_000))), None),
        ([output("A: b\r\n\r\n"), overloaded].concat(), None),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(), None),
    ];
    for (index, (stream, expected)) in cases.iter().enumerate() {
        for step in [1, 7, stream.len()] {
            let response = fuzzing::response(stream.chunks(step));
            let found = response.as_ref().map(|it| (it.0.as_u16(), str::from_utf8(&it.2).unwrap()));
            assert_eq!(found, *expected, "case {index}, {step} bytes at a time");
            assert!(response.is_none_or(|it| !it.1.contains_key("status")));
        }
    }
}

/// Reads each record by itself, as php-fpm does.
fn pairs(mut stream: &[u8]) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    while let Some((header, rest)) = stream.split_first_chunk::<8>() {
        let mut content;
        (content, stream) = rest.split_at(u16::from_be_bytes([header[4], header[5]]).into());
        while header[1] == records::PARAMS && !content.is_empty() {
            let lengths = [(); 2].map(|()| {
                let size = if content[0] < 0x80 { 1 } else { 4 };
                let bytes = content.split_off(..size).unwrap();
                bytes.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)) & !(1 << 31)
            });
            let text =
                |length| String::from_utf8(content.split_off(..length).unwrap().into()).unwrap();
            pairs.push(lengths.map(text).into());
        }
    }
    pairs
}

#[test]
fn headers_become_variables_and_no_pair_spans_two_records() {
    let long = "x".repeat(40_000);
    let request = Request::post("/a?b=c")
        .header("cookie", "a=1")
        .header("cookie", "b=2")
        .header("proxy", "http://127.0.0.1:1")
        .header("content-type", "text/plain")
        .header("x-one", &long)
        .header("x-two", &long);
    let mut variables = Variables::of(&request.body(()).unwrap().into_parts().0);
    let expected = [
        ("GATEWAY_INTERFACE", "CGI/1.1"),
        ("REQUEST_METHOD", "POST"),
        ("REQUEST_URI", "/a?b=c"),
        ("QUERY_STRING", "b=c"),
        ("HTTP_COOKIE", "a=1; b=2"),
        ("CONTENT_TYPE", "text/plain"),
        ("HTTP_X_ONE", &long),
        ("HTTP_X_TWO", &long),
        ("CONTENT_LENGTH", "3"),
    ];
    assert_eq!(pairs(&variables.encode(Some(3))), expected.map(|it| (it.0.into(), it.1.into())));
    assert!(!variables.is_incomplete());
    variables.add("A", "x".repeat(MAX_CONTENT));
    assert!(variables.is_incomplete());
}
