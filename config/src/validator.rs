//! Lets the program that runs a model add its own findings to a check, with their lines.

use crate::Server;
use crate::diagnostic::Location;
use crate::read::Reader;

/// What the program says about one part of a model.
#[derive(Debug)]
pub struct Finding {
    /// A kind and a name. The kind is `pool`, `application`, `smtp-handler`, or the element of a
    /// web connection. `None` is the whole server.
    pub part: Option<(&'static str, String)>,
    /// The cause, and after the last `; ` the fix.
    pub text: String,
    /// False for a warning.
    pub is_error: bool,
}

pub(crate) type Validator<'a> = &'a dyn Fn(&Server) -> Vec<Finding>;

impl Reader<'_> {
    /// Shows `server`, which is written at `location`, to the validator if there is one.
    pub(crate) fn run_validator(&self, server: &Server, location: &Location) {
        let parts = self.take_parts();
        // After an error the model has gaps, and the findings about it would mislead.
        let Some(validator) = self.validator.filter(|_| !self.has_errors()) else { return };
        for Finding { part, text, is_error } in validator(server) {
            let part = part.and_then(|(kind, name)| parts.get(&(kind.to_owned(), name)));
            let (cause, fix) = text
                .rsplit_once("; ")
                .unwrap_or((&text, "correct it, or the server will not start"));
            let diagnostic = part.unwrap_or(location).diagnostic(cause, fix);
            if is_error { self.error(diagnostic) } else { self.warn(diagnostic) }
        }
    }
}
