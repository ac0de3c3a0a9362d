//! What Linux says about a thread of this process.

use std::fs;

/// What the kernel says that a thread of this process is doing: its state and, where they are
/// shown, the kernel function that it waits in and the number of its system call. For example,
/// `sleeping in hrtimer_nanosleep, system call 230`.
///
/// `None` if there is no such thread, or no Linux `/proc`.
pub fn kernel_wait(os_thread_id: u32) -> Option<String> {
    let read = |file| {
        // Lossy, because the kernel cuts a thread's name at 15 bytes, even inside a character.
        let bytes = fs::read(format!("/proc/self/task/{os_thread_id}/{file}"));
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    describe(&read("stat"), &read("wchan"), &read("syscall"))
}

/// Reads the files that proc_pid_stat(5), proc_pid_wchan(5) and proc_pid_syscall(5) describe.
fn describe(stat: &str, wchan: &str, syscall: &str) -> Option<String> {
    // The thread's name comes before the state, in parentheses, and may hold some itself.
    let (_, after_name) = stat.rsplit_once(')')?;
    let mut text = match after_name.split_whitespace().next()? {
        "R" => return Some("running".to_owned()),
        "S" => "sleeping".to_owned(),
        "D" => "in an uninterruptible wait".to_owned(),
        "T" | "t" => "stopped".to_owned(),
        other => format!("in state {other}"),
    };
    if !matches!(wchan.trim(), "" | "0") {
        text += &format!(" in {}", wchan.trim());
    }
    if let Some(Ok(number)) = syscall.split_whitespace().next().map(str::parse::<u32>) {
        text += &format!(", system call {number}");
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn it_says_only_what_the_kernel_shows() {
        let cases = [
            (
                "7 (a) R (b) S 1",
                "futex_wait",
                "202 0x1",
                Some("sleeping in futex_wait, system call 202"),
            ),
            ("7 (w) D 1", "0", "-1 0x1 0x2", Some("in an uninterruptible wait")),
            ("7 (w) S 1", "", "", Some("sleeping")),
            ("7 (w) R 1", "0", "running", Some("running")),
            ("", "", "", None),
        ];
        for (stat, wchan, syscall, expected) in cases {
            assert_eq!(describe(stat, wchan, syscall).as_deref(), expected, "{stat}");
        }
    }
}
