//! The application has fewer workers than it seems, or nobody has said how many it has.

use std::thread;
use std::time::Duration;

use crate::front::{Front, request};
use crate::support::eventually;

/// Shows that the application works on four requests at once, as its usual traffic would.
fn overlap(front: &Front) {
    for _ in 0..10 {
        let slow = [(); 3].map(|()| front.send(request("GET /search").act("sleep 100")));
        thread::sleep(Duration::from_millis(30));
        front.assert_serves(request("GET /cart"));
        assert_eq!(slow.map(|mut it| it.reply().status), [200; 3]);
    }
}

#[test]
fn with_no_number_a_hung_route_is_fenced() {
    let folder = tempfile::tempdir().unwrap();
    for front in [Front::start(8, ""), Front::start_from_files(8, "", folder.path(), "")] {
        overlap(&front);
        front.assert_blames("/export", |_| request("GET /cart"), |_| request("GET /export"));
    }
}

#[test]
fn a_number_that_is_too_high_is_corrected_and_logged_once() {
    let front = Front::start(4, "--workers 8");
    overlap(&front);
    eventually("the number is found too high", || {
        let slow = [(); 8].map(|()| front.send(request("GET /report").act("sleep 300")));
        assert_eq!(slow.map(|mut it| it.reply().status), [200; 8]);
        front.process.log().contains("requests at once, not on 8")
    });
    front.assert_blames("/export", |_| request("GET /cart"), |_| request("GET /export"));
    assert_eq!(front.process.log().matches("requests at once").count(), 1);
}

#[test]
fn a_route_that_deadlocks_for_good_never_gets_the_last_thread() {
    let (folder, hold) = (tempfile::tempdir().unwrap(), "<abandon-hold>200</abandon-hold>");
    let front = Front::start_from_files(4, "--workers 4", folder.path(), hold);
    let cart = |_| request("GET /cart");
    drop(front.assert_blames("/export", cart, |_| request("GET /export")));
    for _ in 0..350 {
        let _retry = front.send(request("GET /export").act("hang"));
        thread::sleep(Duration::from_millis(100));
        assert!(front.app.state().hanging < 4);
        front.assert_serves(cart(0));
    }
}

#[test]
fn event_streams_that_take_every_thread_make_room_for_pages() {
    let front = Front::start(8, "--workers 8");
    (0..40).for_each(|_| front.assert_serves(request("GET /home")));
    let mut listeners = Vec::new();
    for count in 1..=8 {
        let mut listener = front.send(request("GET /events").act("stream text/event-stream"));
        std::io::BufRead::fill_buf(&mut listener.0).unwrap();
        listeners.push(listener);
        front.app.await_state("the stream has begun", |it| it.streaming == count);
    }
    (0..10).for_each(|_| front.assert_serves(request("GET /home")));
    assert!(front.app.state().streaming > 0);
    assert!(!front.fences().concat().contains("/home"));
}

#[test]
fn event_streams_that_take_no_thread_are_not_limited() {
    let front = Front::start(100, "--workers 4");
    let mut listeners = Vec::new();
    for count in 1..=20 {
        listeners.push(front.send(request("GET /events").act("stream text/event-stream")));
        front.app.await_state("the stream has begun", |it| it.streaming == count);
        front.assert_serves(request("GET /home"));
    }
}
