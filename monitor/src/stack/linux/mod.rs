//! Copies the stacks of threads on Linux.
//!
//! A sleeping thread is read through `/proc`, and never notices. The kernel shows no registers of
//! a running thread, so that one copies its own stack: see [`running`].

mod frame_pointer;
mod maps;
mod modules;
mod running;
mod unwind;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use maps::Maps;

/// The outer frames of a deeper stack are left out.
const LARGEST_COPY: usize = 512 * 1024;
/// The bytes below the stack pointer that a function may use (System V ABI, "The Stack Frame").
const RED_ZONE: u64 = 128;
const CAPTURE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long to wait for a running thread before looking whether it now sleeps.
const RUNNING_THREAD_TIMEOUT: Duration = Duration::from_millis(120);

#[derive(Clone, Copy, Debug)]
struct Registers {
    instruction: u64,
    stack: u64,
    /// `/proc` does not show this one.
    frame: Option<u64>,
}

/// A thread's registers and stack at one moment.
pub(super) struct Snapshot {
    registers: Registers,
    /// The stack, from the red zone up.
    bytes: Vec<u8>,
    maps: Arc<Maps>,
}

impl Snapshot {
    fn word_at(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.registers.stack.checked_sub(RED_ZONE)?)?;
        Some(u64::from_ne_bytes(*self.bytes.get(offset as usize..)?.first_chunk()?))
    }
}

pub(super) fn snapshots(threads: &[u32]) -> Vec<Result<Snapshot, String>> {
    let process = match Process::open() {
        Ok(process) => process,
        Err(error) => return threads.iter().map(|_| Err(explain(&error))).collect(),
    };
    let deadline = Instant::now() + CAPTURE_TIMEOUT;
    // Sleeping threads go first, so that running ones cannot use up their time.
    let asleep: Vec<_> = threads.iter().map(|thread| process.copy_if_asleep(*thread)).collect();
    let finish = |(asleep, thread): (io::Result<Option<Snapshot>>, &u32)| match asleep? {
        Some(snapshot) => Ok(snapshot),
        None => process.copy_when_possible(*thread, deadline),
    };
    let snapshots = asleep.into_iter().zip(threads).map(finish);
    snapshots.map(|snapshot| snapshot.map_err(|error| explain(&error))).collect()
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied => format!("the system forbids it: {error}"),
        io::ErrorKind::NotFound => "the thread has ended, or /proc does not show it".to_owned(),
        _ => error.to_string(),
    }
}

struct Process {
    /// A bad address here is an error, where a pointer would be a crash.
    memory: File,
    maps: Arc<Maps>,
}

impl Process {
    fn open() -> io::Result<Self> {
        Ok(Self { memory: File::open("/proc/self/mem")?, maps: Arc::new(Maps::read()?) })
    }

    fn copy_if_asleep(&self, thread: u32) -> io::Result<Option<Snapshot>> {
        let read_state = || fs::read_to_string(format!("/proc/self/task/{thread}/syscall"));
        let state = read_state()?;
        let Some(registers) = parse_syscall(&state) else { return Ok(None) };
        let mut bytes = vec![0; self.length_to_copy(registers)];
        let length = self.memory.read_at(&mut bytes, registers.stack.saturating_sub(RED_ZONE))?;
        bytes.truncate(length);
        let has_stayed = read_state()? == state;
        Ok(has_stayed.then(|| Snapshot { registers, bytes, maps: Arc::clone(&self.maps) }))
    }

    fn copy_when_possible(&self, thread: u32, deadline: Instant) -> io::Result<Snapshot> {
        while Instant::now() < deadline {
            if let Some((registers, mut bytes)) = running::copy(thread, RUNNING_THREAD_TIMEOUT)? {
                bytes.truncate(self.length_to_copy(registers));
                bytes.shrink_to_fit();
                return Ok(Snapshot { registers, bytes, maps: Arc::clone(&self.maps) });
            }
            if let Some(snapshot) = self.copy_if_asleep(thread)? {
                return Ok(snapshot);
            }
        }
        Err(io::Error::other("the thread is running, and could not be caught in time"))
    }

    fn length_to_copy(&self, registers: Registers) -> usize {
        let end = self.maps.containing(registers.stack).map_or(u64::MAX, |it| it.range.end);
        LARGEST_COPY.min((end - registers.stack).saturating_add(RED_ZONE) as usize)
    }
}

/// Reads proc_pid_syscall(5): `running`, or else numbers that end with the stack pointer and the
/// program counter.
fn parse_syscall(state: &str) -> Option<Registers> {
    let mut fields = state.split_whitespace().rev();
    let mut next = || u64::from_str_radix(fields.next()?.strip_prefix("0x")?, 16).ok();
    Some(Registers { instruction: next()?, stack: next()?, frame: None })
}
