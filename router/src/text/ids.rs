//! Segments that are data, whatever their position.

/// Whether the segment is a number, date, UUID, hash or random token, with any extension.
pub(crate) fn is_id(segment: &[u8]) -> bool {
    let (stem, _) = split_extension(segment);
    let (mut digits, mut runs, mut run, mut longest_run) = (0, 0, 0, 0);
    let (mut is_number, mut is_hex) = (true, true);
    for byte in stem {
        if byte.is_ascii_digit() {
            digits += 1;
            runs += usize::from(run == 0);
            run += 1;
            longest_run = longest_run.max(run);
        } else {
            run = 0;
            is_number &= matches!(byte, b'-' | b'_' | b'.' | b':' | b',' | b'+');
            is_hex &= byte.is_ascii_hexdigit() || *byte == b'-';
        }
    }
    let is_token =
        is_hex || longest_run >= 5 || runs >= 3 || (runs == 2 && digits * 3 >= stem.len());
    digits > 0 && (is_number || (stem.len() >= 7 && is_token))
}

/// An extension is short and starts with a letter. It is empty if there is none.
pub(crate) fn split_extension(name: &[u8]) -> (&[u8], &[u8]) {
    const LONGEST: usize = ".action".len();
    match name.iter().rev().take(LONGEST).position(|&byte| byte == b'.') {
        Some(length @ 1..) if name[name.len() - length].is_ascii_alphabetic() => {
            (&name[..name.len() - length - 1], &name[name.len() - length..])
        }
        _ => (name, &[]),
    }
}
