//! The parameters of a view, and the filtering, sorting and paging of its lists.

use std::cmp::Ordering;
use std::slice;

use serde_json::{Value, json};

use super::filter::Filter;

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

    /// Whether there is no `filter`, or one of `texts` matches it.
    pub(super) fn matches(&self, texts: &[&str]) -> bool {
        let filter = self.get("filter").map(Filter::new);
        filter.is_none_or(|filter| texts.iter().any(|text| filter.matches(text)))
    }

    /// Keeps the items whose description has a text that matches the `filter` at one of `paths`.
    pub(super) fn search<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        paths: &[&str],
        describe: impl Fn(&T) -> Value,
    ) -> Vec<T> {
        let filter = self.get("filter").map(Filter::new);
        let is_found = |item: &T, filter: &Filter| {
            let description = describe(item);
            let values = paths.iter().filter_map(|path| description.pointer(path));
            let values = values.flat_map(|it| it.as_array().map_or(slice::from_ref(it), |all| all));
            values.filter_map(Value::as_str).any(|text| filter.matches(text))
        };
        items.into_iter().filter(|it| filter.as_ref().is_none_or(|f| is_found(it, f))).collect()
    }

    /// Describes `size` items of the list `name`, from the one that `NAME_from` gives.
    /// If the list has shrunk below that, it is the last page.
    ///
    /// `NAME_sort` is a path in the descriptions to sort by, after a `-` if the largest go first.
    pub(super) fn page<T>(
        &self,
        name: &str,
        size: usize,
        items: &[T],
        describe: impl FnMut(&T) -> Value,
    ) -> Value {
        let wanted = self.get(&format!("{name}_from")).and_then(|it| it.parse().ok()).unwrap_or(0);
        let from = usize::min(wanted, items.len().saturating_sub(1) / size * size);
        let page: Value = match self.get(&format!("{name}_sort")) {
            Some(order) => {
                sorted(items.iter().map(describe), order).skip(from).take(size).collect()
            }
            None => items[from..].iter().take(size).map(describe).collect(),
        };
        json!({ "total": items.len(), "from": from, "size": size, "items": page })
    }
}

fn sorted(rows: impl Iterator<Item = Value>, order: &str) -> impl Iterator<Item = Value> {
    let path = format!("/{}", order.trim_start_matches('-'));
    let mut rows: Vec<_> =
        rows.map(|row| (row.pointer(&path).cloned().unwrap_or_default(), row)).collect();
    rows.sort_by(
        |(a, _), (b, _)| if order.starts_with('-') { compare(b, a) } else { compare(a, b) },
    );
    rows.into_iter().map(|(_, row)| row)
}

/// A missing value is the least.
fn compare(a: &Value, b: &Value) -> Ordering {
    let number = |value: &Value| value.as_f64().unwrap_or(f64::NEG_INFINITY);
    (a.as_str(), a.as_bool()).cmp(&(b.as_str(), b.as_bool())).then(number(a).total_cmp(&number(b)))
}
