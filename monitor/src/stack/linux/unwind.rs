//! Turns the copy of a stack into the names of its functions.

use std::collections::HashMap;
use std::sync::LazyLock;

use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64};
use framehop::{FrameAddress, Unwinder};
use parking_lot::Mutex;

use super::maps::Mapping;
use super::modules::{Module, read_memory};
use super::{Snapshot, frame_pointer};
use crate::report::one_line;

const MOST_FRAMES: usize = 100;
/// How much of a function's code is searched for its prologue.
const LONGEST_PROLOGUE: u64 = 256;
/// How many places on the stack are tried as the frame pointer.
const MOST_GUESSES: usize = 64;
/// Stands for a frame pointer that is not known. Any use of it fails, and nothing points here.
const UNKNOWN: u64 = 1;
/// This frame and those outside it only start the thread. A panic's backtrace leaves them out too.
const THREAD_START: &str = "__rust_begin_short_backtrace";
/// The frames of `catch_unwind`, which say nothing about where a thread is.
const PANIC_GUARDS: [&str; 4] =
    ["__rust_try", "std::panic::catch_unwind", "std::panicking::catch_unwind", "<core::panic::"];

/// Each file is read when a stack first has a frame in it.
static MODULES: LazyLock<Mutex<Modules>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Modules {
    loaded: HashMap<Mapping, Module>,
    rules: CacheX86_64,
}

#[derive(Clone, Copy)]
struct Frame {
    address: FrameAddress,
    registers: UnwindRegsX86_64,
}

struct Walk {
    /// Innermost first.
    frames: Vec<Frame>,
    /// Whether it reached the thread's first function, or the most frames that are shown.
    is_complete: bool,
}

impl Snapshot {
    pub(in crate::stack) fn function_names(self) -> crate::stack::Frames {
        let mut modules = MODULES.lock();
        let super::Registers { instruction, stack, frame } = self.registers;
        let innermost = Frame {
            address: FrameAddress::InstructionPointer(instruction),
            registers: UnwindRegsX86_64::new(instruction, stack, frame.unwrap_or(UNKNOWN)),
        };
        let mut walk = modules.walk(&self, innermost);
        if let Some(&last) = walk.frames.last()
            && !walk.is_complete
            && last.registers.bp() == UNKNOWN
            && let Some(rest) = modules.walk_with_guessed_frame_pointer(&self, last)
        {
            walk.frames.extend(&rest.frames[1..]);
            walk.is_complete = rest.is_complete;
        }
        let mut names: Vec<_> = walk.frames.iter().map(|it| modules.name(&self, it)).collect();
        if let Some(start) = names.iter().position(|name| name.contains(THREAD_START)) {
            names.truncate(start);
        } else if !walk.is_complete || names.len() >= MOST_FRAMES {
            names.push("…".to_owned());
        }
        names.retain(|name| !PANIC_GUARDS.iter().any(|guard| name.starts_with(guard)));
        Ok(names)
    }
}

impl Modules {
    fn walk(&mut self, snapshot: &Snapshot, mut frame: Frame) -> Walk {
        let mut frames = vec![frame];
        let mut read = |address| snapshot.word_at(address).ok_or(());
        while frames.len() < MOST_FRAMES {
            let Some(module) = module_of(&mut self.loaded, snapshot, &frame) else { break };
            let (address, registers) = (frame.address, &mut frame.registers);
            match module.unwinder.unwind_frame(address, registers, &mut self.rules, &mut read) {
                Ok(Some(caller)) if snapshot.maps.code_at(caller).is_some() => {
                    let Some(caller) = FrameAddress::from_return_address(caller) else { break };
                    frame.address = caller;
                    frames.push(frame);
                }
                Ok(None) => return Walk { frames, is_complete: true },
                _ => break,
            }
        }
        Walk { is_complete: frames.len() == MOST_FRAMES, frames }
    }

    /// Goes on from a function that needs its frame pointer. That points just below the return
    /// address, so this tries each such place, and takes the first that leads to the stack's end.
    fn walk_with_guessed_frame_pointer(
        &mut self,
        snapshot: &Snapshot,
        frame: Frame,
    ) -> Option<Walk> {
        let address = frame.address.address_for_lookup();
        let function = module_of(&mut self.loaded, snapshot, &frame)?.function_at(address);
        let start = function.map_or(address, |function| function.range.start);
        let code = read_memory(start, LONGEST_PROLOGUE.min(address - start)).unwrap_or_default();
        let lowest = frame.registers.sp() + frame_pointer::least_distance(&code);

        let places = (lowest..).step_by(8).map_while(|at| Some((at, snapshot.word_at(at + 8)?)));
        let guesses = places.filter(|(_, word)| snapshot.maps.code_at(*word).is_some());
        let mut partial = None;
        for (guess, _) in guesses.take(MOST_GUESSES) {
            let mut frame = frame;
            frame.registers.set_bp(guess);
            let walk = self.walk(snapshot, frame);
            if walk.is_complete {
                return Some(walk);
            }
            partial.get_or_insert(walk);
        }
        partial
    }

    fn name(&mut self, snapshot: &Snapshot, frame: &Frame) -> String {
        let address = frame.address.address_for_lookup();
        let name = module_of(&mut self.loaded, snapshot, frame).and_then(|it| it.name_at(address));
        one_line(&name.unwrap_or_else(|| {
            let path = snapshot.maps.code_at(address).map_or("", |mapping| &mapping.path);
            format!("(no name, in {})", path.rsplit('/').next().unwrap_or_default())
        }))
    }
}

/// A failure to load is not remembered: it may be for want of a file descriptor.
fn module_of<'a>(
    loaded: &'a mut HashMap<Mapping, Module>,
    snapshot: &Snapshot,
    frame: &Frame,
) -> Option<&'a Module> {
    let mapping = snapshot.maps.code_at(frame.address.address_for_lookup())?;
    if !loaded.contains_key(mapping) {
        loaded.insert(mapping.clone(), Module::load(mapping)?);
    }
    loaded.get(mapping)
}
