//! Reads a query or a form into the user's type.

use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_html_form::Deserializer;

use super::{Error, Result};

/// A mistake is a 400 that names its field.
pub(super) fn parse<T: DeserializeOwned>(encoded: &[u8]) -> Result<T> {
    serde_path_to_error::deserialize(Deserializer::from_bytes(encoded))
        .map_err(|error| Error::new(StatusCode::BAD_REQUEST, error))
}
