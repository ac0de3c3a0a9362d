//! What a client says that it accepts (RFC 9110, section 12.5).

use http::HeaderMap;
use http::header::{ACCEPT, ACCEPT_ENCODING};

use super::client::values;

/// Whether it accepts the content coding that has these `names`.
pub(crate) fn accepts_coding(headers: &HeaderMap, names: &[&str]) -> bool {
    let weight_of = |names: &[&str]| {
        let mut members = weighted(headers, ACCEPT_ENCODING.as_str());
        members.rfind(|(coding, _)| names.iter().any(|it| coding.eq_ignore_ascii_case(it)))
    };
    weight_of(names).or_else(|| weight_of(&["*"])).is_some_and(|(_, weight)| weight > 0.0)
}

/// Whether it names a JSON type, and likes no type of text better.
pub(super) fn prefers_json(headers: &HeaderMap) -> bool {
    // Every request comes here, and most need not be parsed.
    let may_mention_json = |it: &[u8]| it.contains(&b'j');
    if !headers.get_all(ACCEPT).iter().any(|it| may_mention_json(it.as_bytes())) {
        return false;
    }
    let best = |is_kind: fn(&str) -> bool| {
        let kind = weighted(headers, ACCEPT.as_str()).filter(|(name, _)| is_kind(name));
        kind.map(|(_, weight)| weight).fold(0.0, f32::max)
    };
    let json = best(|it| it == "application/json" || it.ends_with("+json"));
    json > 0.0 && json > best(|it| it == "text/html") && json >= best(|it| it == "text/plain")
}

/// The members of a list header, each with its weight. One that cannot be read is 0.
fn weighted<'a>(
    headers: &'a HeaderMap,
    name: &str,
) -> impl DoubleEndedIterator<Item = (&'a str, f32)> + use<'a> {
    values(headers, name).map(|member| {
        let mut parts = member.split(';').map(str::trim);
        let value = parts.next().unwrap_or_default();
        let weight = parts.find_map(|it| it.strip_prefix("q=").or(it.strip_prefix("Q=")));
        (value, weight.map_or(1.0, |it| it.parse().unwrap_or(0.0)))
    })
}
