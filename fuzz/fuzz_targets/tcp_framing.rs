//! Frames are found however they arrive, keep to their limit, and any answer is exactly one frame.
#![no_main]

use cofferdam_connector::server::tcp::{Framing, LengthPrefixed, Lines, fuzzing};
use cofferdam_fuzz::messages;
use http::StatusCode;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [limit, step, ref stream @ ..] = *data else { return };
    let limit = usize::from(limit);
    check_input(&Lines::new("/").max_frame_size(limit), limit, step, stream);
    check_input(&LengthPrefixed::new("/").max_frame_size(limit), limit, step, stream);

    let status = StatusCode::from_u16(200 + 2 * u16::from(step)).unwrap();
    answer_payload(&Lines::new("/"), status, stream);
    let payload = answer_payload(&LengthPrefixed::new("/"), status, stream);
    assert!(if status.is_success() { payload == stream } else { payload.starts_with(b"ERROR ") });
});

fn check_input(framing: &dyn Framing, limit: usize, step: u8, stream: &[u8]) {
    let (frames, refused) = messages(stream, step, || fuzzing::splitter(framing));
    assert!(frames.iter().all(|frame| framing.payload(frame).len() <= limit));
    let held =
        stream.strip_prefix(&frames.concat()[..]).expect("frames are the stream's own bytes");
    assert!(refused || held.len() < framing.max_frame_length());
}

fn answer_payload(framing: &dyn Framing, status: StatusCode, body: &[u8]) -> Vec<u8> {
    let mut output = Vec::new();
    framing.encode(b"", status, body, &mut output);
    assert_eq!(framing.frame_length(&output, 0), Ok(Some(output.len())));
    framing.payload(&output).to_vec()
}
