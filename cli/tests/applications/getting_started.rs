//! The commands of docs/getting-started.md, typed into one shell, print what the page shows.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::free_address;
use crate::support::{PATIENCE, Site, eventually};

/// A block of commands, and the block of output that follows it, if one does.
struct Step<'a> {
    commands: &'a str,
    output: Option<&'a str>,
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", commands) => steps.push(Step { commands, output: None }),
            ("text", output) => steps.last_mut().unwrap().output = Some(output),
            (language, _) => panic!("a block of `{language}` would not be tested"),
        }
    }
    steps
}

/// Counts, times and the widths of columns differ from run to run. A leading status does not.
fn without_figures(line: &str) -> String {
    let (first_word, rest) = line.split_once(' ').unwrap_or((line, ""));
    let words = rest.split_whitespace().map(|word| {
        let is_figure = word.starts_with(|c: char| c.is_ascii_digit());
        if is_figure { "#" } else { word }
    });
    Vec::from_iter([first_word].into_iter().chain(words)).join(" ")
}

fn has_every_line(printed: &str, shown: &str) -> bool {
    let printed = Vec::from_iter(printed.lines().map(without_figures));
    shown.lines().all(|line| printed.contains(&without_figures(line)))
}

/// A shell in an empty folder. What it started ends with it.
struct Terminal {
    shell: Child,
    folder: Site,
}

impl Terminal {
    fn open(admin_address: &str) -> Self {
        let folder = Site::empty();
        let binaries = Path::new(env!("CARGO_BIN_EXE_cofferdam")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
        bash.env("COFFERDAM_ADMIN", admin_address).env("no_proxy", "*");
        bash.current_dir(folder.path("")).process_group(0).stdin(Stdio::piped());
        Self { shell: bash.spawn().unwrap(), folder }
    }

    /// Returns whether every command succeeded, and what they printed.
    fn run(&mut self, commands: &str) -> (bool, String) {
        let script = format!(
            "status=0; trap 'status=1' ERR\n{{\n{commands}}} < /dev/null > .output 2>&1\n\
             echo $status > .status\n"
        );
        let read = |name| fs::read_to_string(self.folder.path(name)).unwrap_or_default();
        fs::write(self.folder.path(".status"), "").unwrap();
        self.shell.stdin.as_ref().unwrap().write_all(script.as_bytes()).unwrap();
        eventually(&format!("this returns: {commands}"), || read(".status").ends_with('\n'));
        (read(".status") == "0\n", read(".output"))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.shell), Signal::KILL);
        _ = self.shell.wait();
    }
}

#[test]
fn the_first_page_leads_to_a_fenced_incident_and_back() {
    let [shop, public, admin] = [(); 3].map(|()| free_address());
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/getting-started.md");
    let page = (fs::read_to_string(page).unwrap())
        .replace("cofferdam proxy ", "cofferdam proxy --listen 127.0.0.1:8080 ")
        .replace("127.0.0.1:8000", &shop.to_string())
        .replace(", 8000)", &format!(", {})", shop.port()))
        .replace("127.0.0.1:8080", &public.to_string())
        .replace("127.0.0.1:9990", &admin.to_string());
    let steps = steps(&page);
    let shows_a_fence = |step: &Step| step.output.is_some_and(|it| it.contains("fenced off"));
    assert!(steps.iter().any(shows_a_fence));

    let mut terminal = Terminal::open(&admin.to_string());
    for Step { commands, output } in steps {
        // Like a reader, it repeats a command whose output is not there yet.
        let deadline = Instant::now() + PATIENCE;
        loop {
            let (succeeded, printed) = terminal.run(commands);
            if succeeded && output.is_none_or(|shown| has_every_line(&printed, shown)) {
                break;
            }
            assert!(output.is_some() && Instant::now() < deadline, "{commands}printed:\n{printed}");
            thread::sleep(Duration::from_millis(200));
        }
    }
}
