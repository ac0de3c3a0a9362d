//! Whatever a plain queue would serve is served.

use std::thread;
use std::time::Duration;

use crate::front::{Front, request};

#[test]
fn a_pause_of_the_whole_application_loses_nothing_and_blames_nobody() {
    let front = Front::start(4, "--workers 4");
    let page = |number: usize| request(["GET /", "GET /cart", "GET /healthz"][number % 3]);
    (0..60).for_each(|number| front.assert_serves(page(number)));
    front.app.change(|it| it.is_paused = true);
    let mut clients = Vec::new();
    for number in 0..50 {
        clients.push(front.send(page(number)));
        thread::sleep(Duration::from_millis(100));
    }
    front.app.change(|it| it.is_paused = false);
    assert_eq!(Vec::from_iter(clients.iter_mut().map(|it| it.reply().status)), [200; 50]);
    assert_eq!(front.fences(), [""; 0]);
}

#[test]
fn an_application_that_has_just_started_can_call_itself() {
    let front = Front::start(4, "--workers 4");
    front.app.change(|it| it.is_sick = true);
    let outer = |line| front.send(request(line).act(format!("call {}", front.address)));
    let clients = ["GET /invoice", "GET /receipt", "GET /preview"].map(outer);
    front.app.await_state("two requests are ready to call", |it| it.calling >= 2);
    front.app.change(|it| it.is_sick = false);
    assert_eq!(clients.map(|mut it| it.reply().status), [200; 3]);
}

#[test]
fn endless_streams_just_after_a_start_leave_the_free_workers_to_pages() {
    let front = Front::start(8, "--workers 8");
    let watch = |camera| request(format!("GET /{camera}")).act("stream multipart/x-mixed-replace");
    let _viewers = ["door", "yard"].map(|camera| [(); 3].map(|()| front.send(watch(camera))));
    front.app.await_state("the streams have begun", |it| it.streaming >= 4);
    for page in ["GET /", "GET /settings", "GET /about"].repeat(4) {
        front.assert_serves(request(page));
    }
}

#[test]
fn jobs_whose_clients_have_left_are_told_and_the_next_user_is_served() {
    let front = Front::start(4, "--workers 4");
    for _ in 0..3 {
        let clients = [(); 2].map(|()| front.send(request("POST /generate").act("job")));
        front.app.await_state("a job has begun", |it| it.jobs > 0);
        drop(clients);
        front.app.await_state("the jobs have stopped", |it| it.jobs == 0);
    }
    front.assert_serves(request("POST /generate"));
}
