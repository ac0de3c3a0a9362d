//! Hides the values in a URL's query, which often hold tokens.

use std::fmt;

const MASK: &str = "***";
const SESSION: &str = ";jsessionid=";

/// Prints `url` with each value of its query hidden: `/a?token=x&y` as `/a?token=***&***`.
///
/// A parameter with no `=` is hidden whole, because it may be a bare token. So is the
/// session id that a servlet container puts in the path.
#[doc(hidden)]
pub fn mask_query(url: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let Some((path, query)) = url.split_once('?') else { return write_path(f, url) };
        write_path(f, path)?;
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

fn write_path(f: &mut fmt::Formatter<'_>, path: &str) -> fmt::Result {
    let Some((before, rest)) = path.split_once(SESSION) else { return f.write_str(path) };
    let after = rest.find(['/', ';']).map_or("", |end| &rest[end..]);
    write!(f, "{before}{SESSION}{MASK}{after}")
}

#[cfg(test)]
mod tests {
    use super::mask_query;

    #[test]
    fn only_the_path_and_the_names_of_parameters_are_shown() {
        for (url, shown) in [
            ("a.test/b=c&d", "a.test/b=c&d"),
            ("/a?", "/a?"),
            ("/a;jsessionid=SECRET/b?c=d", "/a;jsessionid=***/b?c=***"),
            ("/a?token=SECRET&page=2", "/a?token=***&page=***"),
            ("/a?next=/b?key=SECRET;c=d", "/a?next=***"),
            ("/a?SECRET&&SECRET==&SECRET=", "/a?***&&***&***"),
        ] {
            assert_eq!(mask_query(url).to_string(), shown);
        }
    }
}
