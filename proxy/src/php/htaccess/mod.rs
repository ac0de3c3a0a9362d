//! What a site's `.htaccess` files deny. Sites ship them to protect their data and their uploads.
//!
//! A login or a list of addresses cannot be checked here, so it denies everybody. Rules and
//! sections that depend on the request are not read.

mod rewrites;

use regex_lite::Regex;
use rewrites::Rewrites;

/// The `.htaccess` files from the root down to one folder.
#[derive(Clone, Default)]
pub(super) struct Rules {
    folder: Settings,
    /// `<Files>` and `<FilesMatch>`. As in Apache, they override the settings of every folder.
    files: Vec<(String, Settings)>,
    rewrites: Rewrites,
}

/// `None` is inherited.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Settings {
    /// By `Require`.
    is_granted: Option<bool>,
    /// By `Order`, `Allow` and `Deny`.
    hosts: Option<Hosts>,
    satisfies_any: Option<bool>,
    pub(super) runs_scripts: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Hosts {
    denies_by_default: bool,
    allows_all: bool,
    denies_all: bool,
}

enum Section {
    /// Its content counts as that of the section around it.
    Transparent,
    Files,
    Skipped,
}

impl Rules {
    /// Adds the file of the next folder down, whose `name` is its path below the root.
    pub(super) fn read(&mut self, name: &str, text: &str) {
        let (mut folder, mut open) = (Settings::default(), Vec::new());
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if line.starts_with("</") {
                open.pop();
            } else if open.iter().any(|it| matches!(it, Section::Skipped)) {
                open.extend(line.starts_with('<').then_some(Section::Skipped));
            } else if let Some(tag) = line.strip_prefix('<') {
                open.push(self.begin(tag.strip_suffix('>').unwrap_or(tag)));
            } else {
                let is_for_files = open.iter().any(|it| matches!(it, Section::Files));
                let of_files = self.files.last_mut().filter(|_| is_for_files);
                of_files.map_or(&mut folder, |it| &mut it.1).apply(line);
                self.rewrites.apply(name, line);
            }
        }
        self.folder = folder.over(self.folder);
    }

    fn begin(&mut self, tag: &str) -> Section {
        let (name, argument) = tag.split_once(char::is_whitespace).unwrap_or((tag, ""));
        let argument = argument.trim();
        let pattern = match (&*name.to_ascii_lowercase(), argument.strip_prefix('~')) {
            ("files", None) => wildcards_as_regex(unquoted(argument)),
            ("files", Some(pattern)) => unquoted(pattern).to_owned(),
            ("filesmatch", _) => unquoted(argument).to_owned(),
            ("ifmodule", _) if !unquoted(argument).starts_with('!') => return Section::Transparent,
            ("limit", _) if argument.contains("GET") => return Section::Transparent,
            ("ifversion" | "requireall" | "requireany", _) => return Section::Transparent,
            _ => return Section::Skipped,
        };
        self.files.push((pattern, Settings::default()));
        Section::Files
    }

    /// Returns whether a rewrite refuses a file of the last folder, by its path below the root.
    pub(super) fn refuse(&self, path: &str) -> bool {
        self.rewrites.refuse(path)
    }

    /// Returns the settings for a file of the last folder.
    pub(super) fn of(&self, name: &str) -> Settings {
        let sections = self.files.iter().filter(|it| it.1 != Settings::default());
        sections.fold(self.folder, |outer, (pattern, settings)| {
            let denies = settings.denies() || settings.runs_scripts == Some(false);
            let applies = match Regex::new(pattern) {
                Ok(regex) => regex.is_match(name),
                Err(_) => denies && may_match(pattern, name),
            };
            if applies { settings.over(outer) } else { outer }
        })
    }
}

impl Settings {
    pub(super) fn denies(self) -> bool {
        let is_allowed = self.hosts.is_none_or(|it| match it.denies_by_default {
            true => it.allows_all && !it.denies_all,
            false => it.allows_all || !it.denies_all,
        });
        match (self.satisfies_any, self.is_granted) {
            (Some(true), Some(is_granted)) if self.hosts.is_some() => !is_granted && !is_allowed,
            (_, is_granted) => is_granted == Some(false) || !is_allowed,
        }
    }

    fn over(self, outer: Self) -> Self {
        Self {
            is_granted: self.is_granted.or(outer.is_granted),
            hosts: self.hosts.or(outer.hosts),
            satisfies_any: self.satisfies_any.or(outer.satisfies_any),
            runs_scripts: self.runs_scripts.or(outer.runs_scripts),
        }
    }

    fn apply(&mut self, line: &str) {
        let line = line.to_ascii_lowercase();
        let words: Vec<_> = line.split_whitespace().map(unquoted).collect();
        match words[..] {
            ["require", "all", "granted", ..] => _ = self.is_granted.get_or_insert(true),
            ["require", "not", ..] => {}
            ["require", ..] => self.is_granted = Some(false),
            ["order", order, ..] => {
                self.hosts.get_or_insert_default().denies_by_default = !order.starts_with("deny");
            }
            ["allow", "from", "all", ..] => self.hosts.get_or_insert_default().allows_all = true,
            ["deny", "from", "all", ..] => self.hosts.get_or_insert_default().denies_all = true,
            ["satisfy", which, ..] => self.satisfies_any = Some(which == "any"),
            ["php_flag" | "php_value", "engine", value, ..] => {
                self.runs_scripts = Some(matches!(value, "on" | "1"));
            }
            ["sethandler", "none" | "default-handler", ..] => self.runs_scripts = Some(false),
            _ => {}
        }
    }
}

fn unquoted(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

fn wildcards_as_regex(pattern: &str) -> String {
    let escaped = regex_lite::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    format!("^{}$", escaped.replace(r"\[", "[").replace(r"\]", "]").replace(r"\-", "-"))
}

/// Judges a pattern that has Perl's extensions. It matches more once its look-arounds are removed,
/// and what is still not understood matches all.
fn may_match(pattern: &str, name: &str) -> bool {
    let look_around = Regex::new(r"\(\?<?[!=][^()]*\)").expect("it is valid");
    Regex::new(&look_around.replace_all(pattern, "")).map_or(true, |regex| regex.is_match(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn denials_are_read_as_apache_reads_them_or_more_strictly() {
        let assets =
            "Require all denied\n<FilesMatch \"\\.(css|js)$\">\nRequire all granted\n</FilesMatch>";
        let ahead = "<FilesMatch \"\\.twig$|^x(?!y)\">\nRequire all denied\n</FilesMatch>";
        let ajax = "Require valid-user\n<Files a*.php>\nAllow from all\nSatisfy any\n</Files>";
        let cases: &[(&[&str], &str, bool)] = &[
            (&["RewriteEngine On\n# Deny from all"], "a", false),
            (&["\u{feff}DENY from ALL\r\n"], "a", true),
            (&["Order allow,deny"], "a", true),
            (&["Order allow,deny\nAllow from all\nDeny from 192.0.2.1"], "a", false),
            (&["Order deny,allow\nDeny from all\nAllow from 192.0.2.1"], "a", true),
            (&["<IfModule mod_authz_core.c>\nRequire ip 192.0.2.1\n</IfModule>"], "a", true),
            (
                &["<IfModule !mod_rewrite.c>\n<Files *>\n</Files>\nDeny from all\n</IfModule>"],
                "a",
                false,
            ),
            (
                &["<RequireAll>\nRequire all granted\nRequire not ip 192.0.2.1\n</RequireAll>"],
                "a",
                false,
            ),
            (&["<LimitExcept GET POST>\nDeny from all\n</LimitExcept>"], "a", false),
            (&["Require all denied", ""], "a", true),
            (&["Require all denied", "Require all granted"], "a", false),
            (&["Require valid-user", "Allow from all"], "a", true),
            (&[assets], "a.css", false),
            (&[assets], "a.php", true),
            (&[ahead], "a.twig", true),
            (&[ahead], "a.css", false),
            (&["<Files ~ \"(a)\\1\">\nDeny from all\n</Files>"], "b", true),
            (&[ajax], "ajax.php", false),
            (&[ajax], "index.php", true),
        ];
        for (files, name, is_denied) in cases {
            let mut rules = Rules::default();
            files.iter().for_each(|text| rules.read("/", text));
            assert_eq!(rules.of(name).denies(), *is_denied, "{name} under {files:?}");
        }
    }
}
