//! The commands and flags that the manual shows exist.

use std::fs;
use std::path::Path;

use clap::error::ErrorKind;
use clap::{Command, CommandFactory};

use crate::Cli;

/// It shows the flags of `cargo xtask`.
const FOR_CONTRIBUTORS: &str = "benchmarks.md";

/// Each line of a shell example, and each piece of code in a sentence.
fn snippets() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain([root.join("README.md")]).filter(|page| {
        page.extension() == Some("md".as_ref()) && !page.ends_with(FOR_CONTRIBUTORS)
    });
    let mut snippets = Vec::new();
    for page in pages {
        let text = fs::read_to_string(page).unwrap().replace("\\\n", " ");
        for (index, part) in text.split("```").enumerate() {
            if index % 2 == 0 {
                snippets.extend(part.split('`').skip(1).step_by(2).map(str::to_owned));
            } else if let Some(script) = part.strip_prefix("sh\n") {
                snippets.extend(script.lines().map(|line| line.trim().to_owned()));
            }
        }
    }
    snippets
}

fn has_flag(command: &Command, flag: &str) -> bool {
    command.get_arguments().any(|it| it.get_long() == Some(flag))
        || command.get_subcommands().any(|it| has_flag(it, flag))
}

#[test]
fn every_command_parses() {
    let commands: Vec<_> =
        snippets().into_iter().filter(|it| it.starts_with("cofferdam ")).collect();
    assert!(commands.len() > 20);
    for line in commands {
        let words = shlex::split(&line).unwrap();
        let words = words.iter().take_while(|word| !word.starts_with(['&', '>', '|']));
        // A sentence may name a command with no arguments, and an example's files do not exist.
        if let Err(error) = Cli::command().try_get_matches_from(words) {
            let is_wrong = matches!(
                error.kind(),
                ErrorKind::UnknownArgument
                    | ErrorKind::InvalidSubcommand
                    | ErrorKind::InvalidValue
                    | ErrorKind::ArgumentConflict
            );
            assert!(!is_wrong, "{line}: {error}");
        }
    }
}

#[test]
fn every_flag_exists() {
    let mut command = Cli::command();
    command.build();
    let is_ours =
        |it: &String| ["--", "cofferdam ", "admin "].iter().any(|start| it.starts_with(start));
    let text = snippets().into_iter().filter(is_ours).collect::<Vec<_>>().join(" ");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let flags: Vec<_> = words.filter_map(|word| word.strip_prefix("--")).collect();
    assert!(flags.len() > 50);
    let unknown: Vec<_> = flags.iter().filter(|flag| !has_flag(&command, flag)).collect();
    assert!(unknown.is_empty(), "the manual shows {unknown:?}");
}
