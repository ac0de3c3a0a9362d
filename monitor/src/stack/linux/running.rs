//! Has a running thread copy its own stack, in a signal handler. This is the only unsafe code.
//!
//! **No system call fails.** A signal sent with `tgkill` could arrive just as the thread begins to
//! wait, and end the wait with `EINTR`. This one comes from a timer on the thread's own CPU clock.
//! Since Linux 5.10, x86-64 fires such a timer only as that thread returns to user mode
//! (`CONFIG_POSIX_CPU_TIMERS_TASK_WORK`), when it is in no system call. Older kernels are refused.
//!
//! **No deadlock.** The handler takes no lock, allocates nothing and waits for nobody. It uses
//! atomics and two system calls, and restores `errno`. Unwinding happens later, on another thread.
//!
//! **No crash.** The kernel does the copy, so a bad address only makes it shorter. The handler
//! writes only to statics, so a late signal finds nothing freed. The signal is `SIGURG`, which is
//! ignored by default, and is left alone if the program uses it.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU8, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};
use std::{fs, io, mem, os::fd::AsRawFd, ptr, thread};

use parking_lot::Mutex;

use super::{LARGEST_COPY, RED_ZONE, Registers};

const IDLE: i64 = 0;
const COPYING: i64 = -1;
const COPIED: i64 = -2;
/// One of the above, or the id of the thread that is asked. Only that thread moves it on to
/// `COPYING` and `COPIED`, and it touches the statics below only between the two.
static STATE: AtomicI64 = AtomicI64::new(IDLE);
static MEMORY_FD: AtomicI32 = AtomicI32::new(-1);
static REGISTERS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
static BYTES: [AtomicU8; LARGEST_COPY] = [const { AtomicU8::new(0) }; LARGEST_COPY];
static LENGTH: AtomicUsize = AtomicUsize::new(0);
/// Lets one caller ask at a time. The file is never closed, since a handler may be reading it.
static MEMORY: Mutex<Option<fs::File>> = Mutex::new(None);

/// Returns the thread's registers and stack, or `None` if it did not run within `timeout`.
pub(super) fn copy(thread: u32, timeout: Duration) -> io::Result<Option<(Registers, Vec<u8>)>> {
    let Some(mut memory) = MEMORY.try_lock_for(timeout) else { return Ok(None) };
    if memory.is_none() {
        check_kernel()?;
        MEMORY_FD.store(memory.insert(fs::File::open("/proc/self/mem")?).as_raw_fd(), Relaxed);
    }
    install_handler()?;
    let deadline = Instant::now() + timeout;
    let wait_while = |is_waiting: &dyn Fn(i64) -> bool| {
        // The pauses grow: frequent wake-ups can preempt the thread before any tick finds it.
        let mut pause = Duration::from_millis(2);
        while is_waiting(STATE.load(Acquire)) && Instant::now() < deadline {
            thread::sleep(pause);
            pause *= 2;
        }
    };
    // The thread that was asked before may have been preempted in the handler.
    wait_while(&|state| state == COPYING);
    let ask = |state| (state != COPYING).then_some(thread.into());
    if STATE.fetch_update(Release, Acquire, ask).is_err() {
        return Ok(None);
    }
    let _timer = CpuTimer::start(thread)?;
    wait_while(&|state| state != COPIED);
    if STATE.compare_exchange(COPIED, IDLE, Acquire, Relaxed).is_err() {
        return Ok(None);
    }
    let [instruction, stack, frame] = REGISTERS.each_ref().map(|it| it.load(Relaxed));
    let mut bytes = vec![0; LENGTH.load(Relaxed)];
    // SAFETY: `pread` returned at most `BYTES.len()`, and no handler writes while it is `IDLE`.
    unsafe { ptr::copy_nonoverlapping(BYTES.as_ptr().cast(), bytes.as_mut_ptr(), bytes.len()) };
    Ok(Some((Registers { instruction, stack, frame: Some(frame) }, bytes)))
}

extern "C" fn on_signal(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: with `SA_SIGINFO` the kernel passes a valid `ucontext_t`. `errno` is this thread's.
    // `BYTES` is atomic, so it may be written through a shared reference, and is as long as stated.
    unsafe {
        let thread = libc::syscall(libc::SYS_gettid);
        if STATE.compare_exchange(thread, COPYING, Acquire, Relaxed).is_err() {
            return;
        }
        let errno = *libc::__errno_location();
        let saved = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        for (slot, name) in REGISTERS.iter().zip([libc::REG_RIP, libc::REG_RSP, libc::REG_RBP]) {
            slot.store(saved[name as usize] as u64, Relaxed);
        }
        let start = saved[libc::REG_RSP as usize].wrapping_sub(RED_ZONE as i64);
        let buffer = BYTES.as_ptr().cast_mut().cast();
        let length = libc::pread(MEMORY_FD.load(Relaxed), buffer, BYTES.len(), start);
        LENGTH.store(length.max(0) as usize, Relaxed);
        *libc::__errno_location() = errno;
        STATE.store(COPIED, Release);
    }
}

fn check_kernel() -> io::Result<()> {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let version: Vec<u32> = release.split(['.', '-']).map_while(|it| it.parse().ok()).collect();
    if version < vec![5, 10] {
        return Err(io::Error::other("the thread is running, and to trace that needs Linux 5.10"));
    }
    Ok(())
}

fn install_handler() -> io::Result<()> {
    let handler = on_signal as *const () as libc::sighandler_t;
    // SAFETY: all zeros is a valid `sigaction`, and `on_signal` is async-signal-safe.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        check(libc::sigaction(libc::SIGURG, ptr::null(), &mut action))?;
        if action.sa_sigaction != libc::SIG_DFL && action.sa_sigaction != handler {
            return Err(io::Error::other("the thread is running, and the program uses SIGURG"));
        }
        action.sa_sigaction = handler;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        check(libc::sigaction(libc::SIGURG, &action, ptr::null_mut()))
    }
}

/// Signals a thread once, at the next clock tick that finds it running.
struct CpuTimer(libc::timer_t);

impl CpuTimer {
    fn start(thread: u32) -> io::Result<Self> {
        // The id that pthread_getcpuclockid(3) makes: the flags say "one thread, all its time".
        let clock = (!(thread as libc::clockid_t) << 3) | 0b110;
        // SAFETY: all zeros is valid for both structs, and each pointer is to a live local.
        unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            event.sigev_notify = libc::SIGEV_THREAD_ID;
            event.sigev_signo = libc::SIGURG;
            event.sigev_notify_thread_id = thread as c_int;
            let mut id = ptr::null_mut();
            check(libc::timer_create(clock, &mut event, &mut id))?;
            let timer = Self(id);
            let mut time: libc::itimerspec = mem::zeroed();
            time.it_value.tv_nsec = 1;
            check(libc::timer_settime(timer.0, 0, &time, ptr::null_mut()))?;
            Ok(timer)
        }
    }
}

impl Drop for CpuTimer {
    fn drop(&mut self) {
        // SAFETY: `timer_create` made this id, and only this deletes it.
        unsafe { libc::timer_delete(self.0) };
    }
}

fn check(result: c_int) -> io::Result<()> {
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
