//! Packets are found however they arrive, and a request that is accepted is unambiguous.
#![no_main]

use bytes::{Bytes, BytesMut};
use cofferdam_connector::server::Limits;
use cofferdam_connector::server::ajp::fuzzing;
use http::header::{CONTENT_LENGTH, HOST, TRANSFER_ENCODING};

const PACKET_SIZE: usize = 300;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    check_stream(data);
    // A packet's header would stand between the fuzzer and the fields.
    check_payload(Bytes::copy_from_slice(data));
});

fn check_stream(stream: &[u8]) {
    let splitter = || |input: &mut BytesMut| fuzzing::split(input, PACKET_SIZE);
    let (payloads, _) = cofferdam_fuzz::messages(stream, stream.len() as u8, splitter);
    let mut rest = stream;
    for payload in payloads {
        let packet = [&[0x12, 0x34], &(payload.len() as u16).to_be_bytes(), &payload[..]].concat();
        assert!(packet.len() <= PACKET_SIZE);
        rest = rest.strip_prefix(&packet[..]).expect("packets are the stream's own bytes");
    }
}

fn check_payload(payload: Bytes) {
    if let Some(data) = fuzzing::body_data(payload.clone()) {
        assert_eq!(data, payload.get(2..).unwrap_or_default());
    }
    let mut limits = Limits::default();
    limits.max_header_count = 8;
    let Some((head, _, body_length)) = fuzzing::request(payload, &limits) else { return };

    let values = |name| head.headers.get_all(name).iter().collect::<Vec<_>>();
    match (&values(CONTENT_LENGTH)[..], &values(TRANSFER_ENCODING)[..]) {
        ([], []) => assert_eq!(body_length, Some(0)),
        ([], [_]) => assert_eq!(body_length, None),
        ([length], []) => assert_eq!(body_length, Some(length.to_str().unwrap().parse().unwrap())),
        both => panic!("the body's end is unclear: {both:?}"),
    }
    // A `Host` may have been added.
    assert!(values(HOST).len() <= 1 && head.headers.len() <= limits.max_header_count + 1);
    assert!(head.headers.values().flat_map(|it| it.as_bytes()).all(|it| !b"\r\n\0".contains(it)));
    assert!(head.uri.authority().is_none());
    assert!(head.uri.path().starts_with('/') || head.uri.path() == "*");
    assert!(!head.uri.to_string().contains([' ', '\r', '\n', '\0', '#']));
}
