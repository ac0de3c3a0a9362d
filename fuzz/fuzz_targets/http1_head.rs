//! The scanner ends a head exactly where the parser behind it does, however the head arrives.
#![no_main]

use bytes::BytesMut;
use cofferdam_connector::server::http1_fuzzing as fuzzing;

const LIMIT: usize = 200;

libfuzzer_sys::fuzz_target!(|stream: &[u8]| {
    let mut headers = [httparse::EMPTY_HEADER; LIMIT];
    let mut request = httparse::Request::new(&mut headers);
    let parsed = request.parse(stream);
    let found = fuzzing::splitter(LIMIT)(&mut BytesMut::from(stream));
    if let Ok(Some(head)) = &found {
        assert!(head.len() <= LIMIT);
        assert_ne!(parsed, Ok(httparse::Status::Partial), "the parser would wait for more");
    }

    // A bad head may be refused by either of the two, which depends on how it arrives.
    let Ok(httparse::Status::Complete(end @ ..=LIMIT)) = parsed else { return };
    let head = stream[..end].trim_ascii_start();
    assert_eq!(found.unwrap().unwrap(), head);
    let in_pieces =
        cofferdam_fuzz::messages(&stream[..end], end as u8, || fuzzing::splitter(LIMIT));
    assert_eq!(in_pieces, (vec![head.to_vec().into()], false));
    let has = |name| request.headers.iter().any(|it| it.name.eq_ignore_ascii_case(name));
    if let Some(length) = fuzzing::body_length(&head.to_vec().into()) {
        assert!(!has("transfer-encoding") && (length == 0 || has("content-length")));
    }
});
