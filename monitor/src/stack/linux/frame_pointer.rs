//! Works out a function's frame pointer from its code, since `/proc` does not show that register.

/// `mov rbp, rsp`
const SET_FRAME_POINTER: [u8; 3] = [0x48, 0x89, 0xe5];

/// Returns how far above the stack pointer the frame pointer is at least, given the code from the
/// function's start. For an ordinary prologue that is the exact distance.
pub(super) fn least_distance(code: &[u8]) -> u64 {
    let Some(start) = code.windows(3).position(|bytes| bytes == SET_FRAME_POINTER) else {
        return 0;
    };
    let (mut code, mut pushed) = (&code[start + 3..], 0);
    loop {
        code = match code {
            // push rax to rdi, and push r8 to r15
            [0x50..=0x57, rest @ ..] | [0x41, 0x50..=0x57, rest @ ..] => rest,
            // sub rsp, with one byte and with four
            [0x48, 0x83, 0xec, size, ..] => return pushed + u64::from(*size),
            [0x48, 0x81, 0xec, a, b, c, d, ..] => {
                return pushed + u64::from(u32::from_le_bytes([*a, *b, *c, *d]));
            }
            _ => return pushed,
        };
        pushed += 8;
    }
}

#[cfg(test)]
mod tests {
    use super::least_distance;

    #[test]
    fn it_adds_up_what_the_prologue_puts_on_the_stack() {
        let cases: [(&[u8], u64); 4] = [
            (b"\x55\x48\x89\xe5\x41\x57\x53\x48\x83\xec\x18\x53", 40),
            (b"\x55\x48\x89\xe5\x48\x81\xec\x00\x02\x00\x00", 512),
            (b"\x55\x48\x89\xe5\x53\x50\x48\x89\xfb", 16),
            (b"\x53\x48\x83\xec\x18", 0),
        ];
        for (code, distance) in cases {
            assert_eq!(least_distance(code), distance, "{code:x?}");
        }
    }
}
