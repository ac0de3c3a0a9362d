//! The parameters of a view, and the paging of its lists.

use serde_json::{Value, json};

pub(crate) struct Query(Vec<(String, String)>);

impl Query {
    pub(crate) fn parse(query: Option<&str>) -> Self {
        Self(form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// Returns the values of a parameter. An empty value counts as none.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let given = self.0.iter().filter(move |(key, value)| key == name && !value.is_empty());
        given.map(|(_, value)| value.as_str())
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).last()
    }

    /// Whether the parameter `name` is absent or equals `value`.
    pub(super) fn allows(&self, name: &str, value: &str) -> bool {
        self.get(name).is_none_or(|wanted| wanted == value)
    }

    /// Whether there is no `filter`, or one of `texts` contains it.
    pub(super) fn matches(&self, texts: &[&str]) -> bool {
        self.get("filter").is_none_or(|filter| texts.iter().any(|text| text.contains(filter)))
    }

    /// Describes `size` items of the list `name`, from the one that `NAME_from` gives.
    /// If the list has shrunk below that, it is the last page.
    pub(super) fn page<T>(
        &self,
        name: &str,
        size: usize,
        items: &[T],
        describe: impl FnMut(&T) -> Value,
    ) -> Value {
        let wanted = self.get(&format!("{name}_from")).and_then(|it| it.parse().ok()).unwrap_or(0);
        let from = usize::min(wanted, items.len().saturating_sub(1) / size * size);
        let page: Value = items[from..].iter().take(size).map(describe).collect();
        json!({ "total": items.len(), "from": from, "size": size, "items": page })
    }
}
