//! The `RewriteRule`s and `RedirectMatch`es that refuse a path whoever asks for it.

use regex_lite::RegexBuilder;

use super::unquoted;

#[derive(Clone, Default)]
pub(super) struct Rewrites {
    /// The folder whose rules hold. As in Apache, they replace those of the folders above it.
    folder: String,
    rules: Vec<Rule>,
    has_condition: bool,
    refused_by_redirect: Vec<String>,
}

/// It refuses a path, or else keeps it from the later rules.
#[derive(Clone)]
struct Rule {
    pattern: String,
    ignores_case: bool,
    refuses: bool,
}

impl Rewrites {
    /// Reads a line of the file in `folder`.
    pub(super) fn apply(&mut self, folder: &str, line: &str) {
        let words: Vec<_> = line.split_whitespace().map(unquoted).collect();
        let Some((name, arguments)) = words.split_first() else { return };
        match (&*name.to_ascii_lowercase(), arguments) {
            ("redirectmatch", ["403" | "404" | "410" | "gone", pattern]) => {
                self.refused_by_redirect.push((*pattern).into());
            }
            ("rewritecond", _) => self.has_condition = true,
            ("rewriterule", [pattern, _, flags @ ..]) => {
                if self.folder != folder {
                    (self.folder, self.rules) = (folder.into(), Vec::new());
                }
                let flags = flags.concat().to_ascii_lowercase();
                let has =
                    |names: &[&str]| flags.split(['[', ',', ']']).any(|it| names.contains(&it));
                let refuses = has(&["f", "forbidden", "g", "gone", "r=403", "r=404", "r=410"]);
                if !std::mem::take(&mut self.has_condition)
                    && (refuses || has(&["l", "last", "end"]))
                {
                    let ignores_case = has(&["nc", "nocase"]);
                    self.rules.push(Rule { pattern: (*pattern).into(), ignores_case, refuses });
                }
            }
            _ => {}
        }
    }

    /// `path` is that of a file below the root, in or below the last folder.
    pub(super) fn refuse(&self, path: &str) -> bool {
        let below = &path[self.folder.len()..];
        let first = || self.rules.iter().find(|it| matches(&it.pattern, it.ignores_case, below));
        self.rules.iter().any(|it| it.refuses) && first().is_some_and(|it| it.refuses)
            || self.refused_by_redirect.iter().any(|pattern| matches(pattern, false, path))
    }
}

/// A pattern that has Perl's extensions matches nothing.
fn matches(pattern: &str, ignores_case: bool, path: &str) -> bool {
    let (wanted, pattern) = pattern.strip_prefix('!').map_or((true, pattern), |rest| (false, rest));
    let regex = RegexBuilder::new(pattern).case_insensitive(ignores_case).build();
    regex.is_ok_and(|regex| regex.is_match(path) == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rules_that_refuse_everybody_count() {
        let top = r"RewriteCond %{HTTP_USER_AGENT} bot
            RewriteRule .* - [F]
            RewriteRule ^index\.php$ - [L]
            RewriteRule ^(logs|user\/accounts)/ error [NC,F]
            RewriteRule \.php$ - [R=404,L]
            RedirectMatch 403 /secret/";
        let mut rewrites = Rewrites::default();
        top.lines().for_each(|line| rewrites.apply("/", line));
        for (path, is_refused) in [
            ("/a.css", false),
            ("/index.php", false),
            ("/other.php", true),
            ("/User/accounts/a", true),
            ("/a/secret/b", true),
        ] {
            assert_eq!(rewrites.refuse(path), is_refused, "{path}");
        }
        rewrites.apply("/app/", r"RewriteRule !\.php$ - [F]");
        assert_eq!(["/app/a.php", "/app/a.txt"].map(|it| rewrites.refuse(it)), [false, true]);
    }
}
