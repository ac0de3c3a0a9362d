//! Interrupts and closers.

use std::io::Read;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;

use cofferdam_pool::{Cause, Interrupted, JoinError, Queue, task};

use crate::support::{Gate, MOMENT, PATIENCE, eventually, outcome, sized};

#[test]
fn an_interrupt_ends_each_of_the_pools_waits() {
    let other = sized(1..=1, Queue::Bounded(1)).build().unwrap();
    let gate = Gate::holding(&other, 1);
    let pool = sized(1..=1, Queue::None).build().unwrap();
    let waits = pool.submit(move || {
        let joined = other.submit(|| ()).unwrap().join();
        assert!(matches!(joined, Err(JoinError::Interrupted)));
        let refused = other.execute_timeout(|| (), Duration::MAX).unwrap_err();
        assert!(matches!(refused.cause(), Cause::Interrupted));
        assert!(!other.await_termination(Duration::MAX));
        task::sleep(Duration::MAX)
    });
    let waits = waits.unwrap().join_timeout(MOMENT).unwrap_err();
    eventually("it is running", || waits.interrupt());
    assert_eq!(outcome(waits).unwrap(), Err(Interrupted));
    gate.open();
}

#[test]
fn a_closer_ends_a_read_from_a_socket() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut socket = TcpStream::connect(silent.local_addr().unwrap()).unwrap();
    let pool = sized(1..=1, Queue::None).build().unwrap();
    let (armed, is_armed) = mpsc::channel();
    let read = pool.submit(move || {
        let clone = socket.try_clone().unwrap();
        let _broken = task::on_interrupt(|| panic!("one closer must not stop the next"));
        let _closer = task::on_interrupt(move || clone.shutdown(Shutdown::Both).unwrap());
        armed.send(task::interrupter().unwrap()).unwrap();
        socket.read(&mut [0]).unwrap()
    });
    assert!(is_armed.recv_timeout(PATIENCE).unwrap().interrupt());
    assert_eq!(outcome(read.unwrap()).unwrap(), 0);
}

#[test]
fn a_closer_fires_once_if_late_and_never_if_dropped() {
    let pool = sized(1..=1, Queue::None).build().unwrap();
    let fired = pool.submit(|| {
        let (log, fired) = mpsc::channel();
        let register = |name| {
            let log = log.clone();
            task::on_interrupt(move || log.send(name).unwrap())
        };
        drop(register("dropped"));
        let _early = register("early");
        task::interrupter().unwrap().interrupt();
        let _late = register("late");
        let so_far: Vec<_> = fired.try_iter().collect();
        task::interrupter().unwrap().interrupt();
        (so_far, fired.try_iter().count())
    });
    assert_eq!(outcome(fired.unwrap()).unwrap(), (vec!["early", "late"], 0));
}

#[test]
fn an_interrupt_never_reaches_the_next_task() {
    let pool = sized(1..=1, Queue::Unbounded).build().unwrap();
    for _ in 0..2000 {
        let (send, interrupter) = mpsc::channel();
        pool.execute(move || send.send(task::interrupter().unwrap()).unwrap()).unwrap();
        let (go, wait) = mpsc::channel();
        let next = pool.submit(move || wait.recv().map(|()| task::is_interrupted())).unwrap();
        interrupter.recv().unwrap().interrupt();
        go.send(()).unwrap();
        assert_eq!(outcome(next).unwrap(), Ok(false));
    }
}

#[test]
fn the_task_functions_are_harmless_off_a_pool() {
    let _closer = task::on_interrupt(|| unreachable!());
    let _unwatched = task::unwatched();
    task::activity("nothing");
    task::progress();
    task::finishing();
    assert!(!task::is_interrupted() && task::interrupter().is_none());
    assert_eq!(task::sleep(Duration::from_millis(1)), Ok(()));
}
