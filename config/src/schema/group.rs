//! Which requests a `<service-group>` takes.

use std::collections::HashMap;

use http::{HeaderName, Method};

use super::prefix;
use crate::diagnostic::is_invisible;
use crate::read::{Node, Value};
use crate::{Condition, Pool, ServiceGroup};

pub(super) const SETTINGS: &[&str] =
    &["name", "uri", "method", "header", "query", "ignore-case", "ignore-extension"];

/// A URI is checked for ties against this many earlier ones like it, to keep the time linear.
const MOST_COMPARISONS: usize = 64;

/// What a group asks of a request besides its path. The lists are sorted.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Conditions {
    methods: Vec<String>,
    headers: Vec<Condition>,
    queries: Vec<Condition>,
}

/// Everything about a group that decides whether its URIs match.
pub(super) struct Rules {
    conditions: Conditions,
    ignore_case: bool,
    ignore_extension: bool,
}

/// One URI of a group.
struct Claim {
    group: usize,
    line: usize,
    /// Decoded, with each parameter as an empty segment.
    pattern: String,
}

/// The service groups of one context.
pub(super) struct Groups<'a> {
    context_path: &'a str,
    /// What messages call each group, and its rules.
    groups: Vec<(String, Rules)>,
    /// The group and the line that gave each pattern and set of conditions.
    owners: HashMap<(String, Conditions), (usize, usize)>,
    /// By their pattern in lower case, up to its first dot.
    alike: HashMap<String, Vec<Claim>>,
}

impl<'a> Groups<'a> {
    pub(super) fn new(context_path: &'a str) -> Self {
        Self { context_path, groups: Vec::new(), owners: HashMap::new(), alike: HashMap::new() }
    }

    /// Reads the group in `node`, which messages call `owner`. `pool` is `None` if it has a mistake.
    pub(super) fn read(
        &mut self,
        node: Node<'_>,
        owner: String,
        pool: Option<Pool>,
    ) -> Option<ServiceGroup> {
        let conditions = Conditions::read(node);
        let ignore_case = node.flag("ignore-case").unwrap_or(false);
        let ignore_extension = node.flag("ignore-extension").unwrap_or(false);
        let Conditions { methods, headers, queries } = conditions.clone();
        self.groups.push((owner, Rules { conditions, ignore_case, ignore_extension }));
        let uris = node.list("uri").iter().filter_map(|value| self.claim(value)).collect();
        let pool = pool?;
        Some(ServiceGroup { uris, methods, headers, queries, ignore_case, ignore_extension, pool })
    }

    /// Gives a URI to the latest group, unless that or another group has it.
    fn claim(&mut self, value: &Value<'_>) -> Option<String> {
        let uri = prefix::read(value)?;
        let (group, line) = (self.groups.len() - 1, value.node.location().line);
        let decode = |it| if prefix::is_parameter(it) { String::new() } else { prefix::key(it) };
        let pattern = match uri.as_str() {
            "/" => String::new(),
            uri => uri.split('/').map(decode).collect::<Vec<_>>().join("/"),
        };
        let key = (pattern.clone(), self.groups[group].1.conditions.clone());
        match self.owners.get(&key) {
            Some(&(other, _)) if other == group => return None,
            Some(&(other, line)) => {
                let problem = format!("already belongs to {} (line {line})", self.groups[other].0);
                return value.refuse(&problem, "keep it in one of the two");
            }
            None => self.owners.insert(key, (group, line)),
        };
        prefix::warn_if_absolute(value, &uri, self.context_path);
        warn_if_foreign_pattern(value, &uri);
        self.warn_if_tied(value, Claim { group, line, pattern });
        Some(uri)
    }

    fn warn_if_tied(&mut self, value: &Value<'_>, claim: Claim) {
        let key = claim.pattern.split('.').next().unwrap_or_default().to_lowercase();
        let alike = self.alike.entry(key).or_default();
        let is_tied = |other: &&Claim| {
            let (mine, theirs) = (&self.groups[claim.group].1, &self.groups[other.group].1);
            let ignore_case = mine.ignore_case || theirs.ignore_case;
            other.group != claim.group
                && mine.conditions.ties_with(&theirs.conditions)
                && (mine.covers(&claim.pattern, &other.pattern, ignore_case)
                    || theirs.covers(&other.pattern, &claim.pattern, ignore_case))
        };
        if let Some(other) = alike.iter().take(MOST_COMPARISONS).find(is_tied) {
            let cause = format!(
                "<uri> has `{}`, which ties with {} (line {}): a request that matches both goes there",
                value.shown, self.groups[other.group].0, other.line
            );
            value.node.warn(cause, "put first the group that should win, or make them differ");
        }
        alike.push(claim);
    }
}

impl Rules {
    /// Whether `pattern`, under these rules, matches the path `other`.
    fn covers(&self, pattern: &str, other: &str, ignore_case: bool) -> bool {
        let same =
            |a: &str, b: &str| a == b || (ignore_case && a.to_lowercase() == b.to_lowercase());
        let stem = other.rsplit_once('.').filter(|it| self.ignore_extension && !it.1.contains('/'));
        same(pattern, other) || stem.is_some_and(|(stem, _)| same(pattern, stem))
    }
}

impl Conditions {
    fn read(group: Node<'_>) -> Self {
        let headers = group.all("header").filter_map(header);
        Self {
            methods: sorted(group.list("method").iter().filter_map(method)),
            headers: sorted(headers),
            queries: sorted(group.all("query").filter_map(query)),
        }
    }

    /// Whether an ordinary request can meet both, and neither outranks the other.
    fn ties_with(&self, other: &Self) -> bool {
        let conflict = |mine: &[Condition], theirs: &[Condition]| {
            let differ = |a: &Condition, b: &Condition| {
                a.name == b.name && a.value.is_some() && b.value.is_some() && a.value != b.value
            };
            mine.iter().any(|a| theirs.iter().any(|b| differ(a, b)))
        };
        let share_a_method = self.methods.is_empty()
            || self.methods.iter().any(|method| other.allows(method))
            || other.methods.iter().any(|method| self.allows(method));
        (*self == Self::default()) == (*other == Self::default())
            && share_a_method
            && !conflict(&self.headers, &other.headers)
            && !conflict(&self.queries, &other.queries)
    }

    fn allows(&self, method: &str) -> bool {
        let covers = |it: &String| it == method || (it == "GET" && method == "HEAD");
        self.methods.is_empty() || self.methods.iter().any(covers)
    }
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.collect();
    items.sort();
    items.dedup();
    items
}

fn method(value: &Value<'_>) -> Option<String> {
    if value.text.contains(['*', '|']) || Method::try_from(value.text.as_str()).is_err() {
        return value
            .refuse("is not a method", "write one such as `POST`, with commas between several");
    }
    Some(value.text.to_ascii_uppercase())
}

fn header(node: Node<'_>) -> Option<Condition> {
    let (condition, written) = condition(node, &[':', '='])?;
    if HeaderName::try_from(&condition.name).is_err() {
        return written.refuse("does not name a header", "write `X-Tenant` or `X-Tenant: acme`");
    }
    Some(Condition { name: condition.name.to_ascii_lowercase(), ..condition })
}

fn query(node: Node<'_>) -> Option<Condition> {
    const FIX: &str = "write `cmd` or `cmd=report`, with a <query> for each parameter";
    let (Condition { name, value }, written) = condition(node, &['='])?;
    let is_separator = |it: char| "?#".contains(it) || it.is_whitespace() || is_invisible(it);
    if name.is_empty() || name.contains(is_separator) || written.text.contains('&') {
        return written.refuse("does not name one query parameter", FIX);
    }
    let decode = |text: String| prefix::key(&text.replace('+', " "));
    Some(Condition { name: decode(name), value: value.map(decode) })
}

/// Reads `NAME`, or `NAME` and `VALUE` around a separator, or the same as attributes. Also returns
/// the text that holds the name.
fn condition<'a>(node: Node<'a>, separators: &[char]) -> Option<(Condition, Value<'a>)> {
    node.only_attributes(&["name", "value"]);
    let value = node.attribute("value").map(|it| it.text);
    if let Some(name) = node.attribute("name") {
        let value = if node.is_blank() { value } else { Some(node.value()?.text) };
        return Some((Condition { name: name.text.clone(), value }, name));
    }
    let text = node.value()?;
    let (name, value) = match text.text.split_once(separators) {
        Some((name, value)) => (name.trim_end(), Some(value.trim_start().to_owned())),
        None => (text.text.as_str(), value),
    };
    Some((Condition { name: name.to_owned(), value }, text))
}

/// Express and Rails write `:id`, Django `<int:id>`, Next.js `[id]`, and Spring `{id:[0-9]+}`.
fn warn_if_foreign_pattern(value: &Value<'_>, uri: &str) {
    let is_foreign = |segment: &str| {
        let encloses = |open, close| segment.starts_with(open) && segment.ends_with(close);
        let has_braces = segment.contains('{') && segment.contains('}');
        (segment.len() > 1 && segment.starts_with(':'))
            || (encloses('<', '>') || encloses('[', ']') || encloses('(', ')'))
            || segment.contains(".:")
            || (has_braces && segment.contains([':', '.']))
    };
    if uri.split('/').any(is_foreign) {
        let cause = format!("<uri> has `{}`, which matches only that very text", value.shown);
        let fix = "write a parameter as a whole segment, as in `/users/{id}`, and use \
                   <ignore-extension> for `.json`; if the text is meant, percent-encode its punctuation";
        value.node.warn(cause, fix);
    }
}
