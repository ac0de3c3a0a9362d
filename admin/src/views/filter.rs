//! What the operator types into the dashboard's filter: some words, or a URL.

pub(super) struct Filter {
    words: String,
    /// The path, if the words are a URL, a path or a route.
    path: Option<String>,
}

impl Filter {
    pub(super) fn new(typed: &str) -> Self {
        let words = typed.trim().to_lowercase();
        // The slash in a pool's id, such as `context/shop`, begins no path.
        let start = words.split('/').next().unwrap_or_default();
        let is_url = ["", "localhost"].contains(&start) || start.contains([' ', '.', ':']);
        Self { path: path_in(&words).filter(|_| is_url).map(str::to_owned), words }
    }

    /// Whether `text` contains the words, or has a path or template that begins with their path.
    pub(super) fn matches(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        text.contains(&self.words)
            || self.path.as_deref().zip(path_in(&text)).is_some_and(|(a, b)| is_start_of(a, b))
    }
}

fn path_in(text: &str) -> Option<&str> {
    let text = text.split(['?', '#']).next()?;
    let text = text.split_once("://").map_or(text, |(_, rest)| rest);
    Some(&text[text.find('/')?..])
}

fn is_start_of(wanted: &str, path: &str) -> bool {
    let mut segments = path.split('/').filter(|it| !it.is_empty());
    for (depth, wanted) in wanted.split('/').filter(|it| !it.is_empty()).enumerate() {
        match segments.next() {
            // The route of all unknown paths would match whatever was typed.
            Some("*") => return depth > 0,
            Some(segment) if segment == wanted || segment.starts_with('{') => {}
            Some(_) if wanted.starts_with('{') => {}
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::Filter;

    #[test]
    fn a_url_finds_its_route_and_its_requests_in_any_letter_case() {
        let cases = [
            ("EXPORT", "GET /users/{id}/export", true),
            ("https://Shop.test/Users/7/export?a=/b#c", "GET /users/{id}/export", true),
            ("shop.test/users/7/export/", "10.0.0.1:80/users/7/export?a=***", true),
            ("/users/7", "GET /users/{id}/export", true),
            ("GET /users/{id}/export", "shop.test/users/7/export", true),
            ("/static/css/a.css", "GET /static/*", true),
            ("/users/8/export", "shop.test/users/7/export", false),
            ("/users/7/export/all", "GET /users/{id}/export", false),
            ("/nowhere", "* /*", false),
            ("context/shop", "GET /{page}", false),
            ("http://10.0.0.1:80", "GET /cart", false),
        ];
        for (typed, text, matches) in cases {
            assert_eq!(Filter::new(typed).matches(text), matches, "{typed} in {text}");
        }
    }
}
