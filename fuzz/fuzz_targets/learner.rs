//! Every route has a printable template, and only good answers teach the learner.
//!
//! Each line is a request: a byte that picks its method, status and repeats, then its path, then
//! perhaps `?` and its `fence-by` value.
#![no_main]

use std::time::{Duration, Instant};

use cofferdam_router::{FenceBy, Learner};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let learner = Learner::new().fence_by(FenceBy::Query("cmd".into()));
    let mut now = Instant::now();
    for line in data.split(|&byte| byte == b'\n') {
        let Some((&choice, target)) = line.split_first() else { continue };
        let target = String::from_utf8_lossy(target);
        let (path, value) = match target.split_once('?') {
            Some((path, value)) => (path, Some(value.as_bytes())),
            None => (&*target, None),
        };
        let method = ["GET", "POST"][usize::from(choice & 1)];
        let status = [200, 302, 404, 504][usize::from(choice >> 1 & 3)];
        let is_known = || learner.peek(method, path, value).is_learned();
        let route = learner.classify(method, path, value, now);
        let text = learner.template(route).unwrap().to_string();
        assert!(text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' '));
        let was_known = is_known();
        if status != 504 {
            learner.release(route, method, path, value);
        }
        for _ in 0..=choice >> 3 {
            learner.observe(method, path, value, status, now);
        }
        assert!(status < 400 || was_known || !is_known());
        now += Duration::from_secs(choice.into());
    }
});
