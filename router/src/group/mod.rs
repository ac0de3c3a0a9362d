//! Service groups: what they ask of a request, and the search for the best match.

mod conditions;
mod pattern;
mod table;

use conditions::Conditions;
pub(crate) use conditions::NoHead;
pub(crate) use table::{GroupMatch, GroupTable};

/// The requests that a service group takes.
///
/// In a URI, a whole segment `{name}` matches any one segment. Other braces, and `%7B`, are
/// literal. Of several matches, the one with the most segments wins. Among equals, the first
/// literal that faces a parameter wins, then a group with conditions, then the first group.
///
/// ```
/// let exports = cofferdam_router::Group::new(["/users/{id}/export"])
///     .method("POST")
///     .query("format", Some("pdf"))
///     .ignore_case(true);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Group {
    uris: Vec<String>,
    has_parameters: bool,
    conditions: Conditions,
    ignore_case: bool,
    ignore_extension: bool,
}

impl Group {
    /// A group for every request below `uris`.
    pub fn new(uris: impl IntoIterator<Item: Into<String>>) -> Self {
        Self {
            uris: uris.into_iter().map(Into::into).collect(),
            has_parameters: true,
            conditions: Conditions::default(),
            ignore_case: false,
            ignore_extension: false,
        }
    }

    /// A group in whose URIs all braces are literal.
    pub(crate) fn literal(uris: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { has_parameters: false, ..Self::new(uris) }
    }

    /// Adds a method, in any case. The request must have one of those added. `GET` covers `HEAD`,
    /// because applications run the same code for both.
    pub fn method(mut self, method: &str) -> Self {
        self.conditions.methods.insert(method.to_ascii_uppercase());
        self
    }

    /// Asks for a header. With a `value`, one of its lines or list members must be exactly that.
    pub fn header(mut self, name: &str, value: Option<&str>) -> Self {
        self.conditions.headers.insert((name.to_ascii_lowercase(), value.map(str::to_owned)));
        self
    }

    /// Asks for a query parameter, with exactly `value` if one is given. Neither is escaped.
    pub fn query(mut self, name: &str, value: Option<&str>) -> Self {
        self.conditions.queries.insert((name.to_owned(), value.map(str::to_owned)));
        self
    }

    /// Whether the URIs match in upper and lower case alike, as Express and ASP.NET read them.
    pub fn ignore_case(self, ignore_case: bool) -> Self {
        Self { ignore_case, ..self }
    }

    /// Whether `/reports` also matches `/reports.json` and any other extension, as Rails reads it.
    pub fn ignore_extension(self, ignore_extension: bool) -> Self {
        Self { ignore_extension, ..self }
    }

    /// The URIs, as they were given.
    pub fn uris(&self) -> &[String] {
        &self.uris
    }

    /// Whether it asks for a method, header or query parameter.
    pub fn has_conditions(&self) -> bool {
        !self.conditions.is_empty()
    }

    /// The names of the headers that it asks for, in lower case.
    pub fn header_names(&self) -> impl Iterator<Item = &str> {
        self.conditions.headers.iter().map(|(name, _)| name.as_str())
    }

    /// Its conditions and options, each as a few words such as `method POST`.
    pub fn rules(&self) -> Vec<String> {
        let Conditions { methods, headers, queries } = &self.conditions;
        let mut rules: Vec<_> = methods.iter().map(|method| format!("method {method}")).collect();
        // A header's value may be a secret.
        rules.extend(headers.iter().map(|(name, _)| format!("header {name}")));
        for (name, value) in queries {
            let value = value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
            let query = format!("?{name}{value}");
            let shown = crate::mask_credentials(query.as_bytes());
            rules.push(format!("query {}", String::from_utf8_lossy(&shown[1..])));
        }
        rules.extend(self.ignore_case.then(|| "ignore-case".to_owned()));
        rules.extend(self.ignore_extension.then(|| "ignore-extension".to_owned()));
        rules
    }
}
