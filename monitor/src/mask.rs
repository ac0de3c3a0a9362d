//! Hides the values in a URL's query, which often hold tokens.

use std::fmt;

const MASK: &str = "***";

/// Prints `url` with each value of its query hidden: `/a?token=x&y` as `/a?token=***&***`.
///
/// A parameter with no `=` is hidden whole, because it may be a bare token.
#[doc(hidden)]
pub fn mask_query(url: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let Some((path, query)) = url.split_once('?') else { return f.write_str(url) };
        f.write_str(path)?;
        for (index, parameter) in query.split('&').enumerate() {
            f.write_str(if index == 0 { "?" } else { "&" })?;
            match parameter.split_once('=') {
                // With only `=` after it, the "name" may be a bare token in padded Base64.
                Some((name, value)) if value.bytes().any(|byte| byte != b'=') => {
                    write!(f, "{name}={MASK}")?;
                }
                _ if parameter.is_empty() => {}
                _ => f.write_str(MASK)?,
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::mask_query;

    #[test]
    fn only_the_path_and_the_names_of_parameters_are_shown() {
        for (url, shown) in [
            ("a.test/b=c&d", "a.test/b=c&d"),
            ("/a?", "/a?"),
            ("/a?token=SECRET&page=2", "/a?token=***&page=***"),
            ("/a?next=/b?key=SECRET;c=d", "/a?next=***"),
            ("/a?SECRET&&SECRET==&SECRET=", "/a?***&&***&***"),
        ] {
            assert_eq!(mask_query(url).to_string(), shown);
        }
    }
}
