//! A PROXY header ends in the same place however it arrives, and keeps to its version's limit.
#![no_main]

use bytes::BytesMut;
use cofferdam_connector::server::proxy_protocol::parse;
use cofferdam_fuzz::messages;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [step, ref stream @ ..] = *data else { return };
    let split = |input: &mut BytesMut| {
        parse(input).map(|header| header.map(|it| input.split_to(it.length).freeze()))
    };
    let (headers, _) = messages(stream, step, || split);
    let Some(first) = headers.first() else { return };
    let peer = |input| parse(input).unwrap().unwrap().peer;
    assert_eq!(peer(first), peer(stream), "what follows a header changes nothing");
    if first.starts_with(b"PROXY") {
        assert!(first.len() <= 107 && first.ends_with(b"\r\n"));
    } else {
        assert_eq!(first.len(), 16 + usize::from(u16::from_be_bytes([first[14], first[15]])));
    }
});
