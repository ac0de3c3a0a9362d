//! A response is the same however it arrives, and one that is accepted has a clear end.
#![no_main]

use cofferdam_connector::upstream::fastcgi::fuzzing;
use http::header::CONTENT_LENGTH;

const END: &[u8] = &[1, 3, 0, 1, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check_records(data);
    // The header of a record would stand between the fuzzer and the script's head.
    check_output(data);
});

/// A bad record that comes in one read with the end of a response fails it, and otherwise is not read.
fn check_records(stream: &[u8]) {
    if let Some(whole) = fuzzing::response([stream].into_iter()) {
        for step in [1, stream.len() % 61 + 2] {
            assert_eq!(fuzzing::response(stream.chunks(step)).as_ref(), Some(&whole));
        }
    }
}

fn check_output(output: &[u8]) {
    let in_records = |size: usize| {
        let record = |part: &[u8]| [&[1, 6, 0, 1, 0, part.len() as u8, 1, 0], part, &[0]].concat();
        output.chunks(size).map(record).chain([END.to_vec()]).collect::<Vec<_>>()
    };
    let response = fuzzing::response([&in_records(255).concat()[..]].into_iter());
    assert_eq!(fuzzing::response(in_records(1).iter().map(Vec::as_slice)), response);
    let Some((status, headers, body)) = response else { return };
    assert!(!status.is_informational() && !headers.contains_key("status"));
    assert!(headers.values().flat_map(|it| it.as_bytes()).all(|it| !b"\r\n\0".contains(it)));
    match headers.get(CONTENT_LENGTH).and_then(|it| it.to_str().ok()?.parse().ok()) {
        _ if matches!(status.as_u16(), 204 | 304) => assert!(body.is_empty()),
        Some(length) => assert_eq!(body.len(), length),
        None => assert!(output.ends_with(&body) || headers.contains_key(CONTENT_LENGTH)),
    }
}
