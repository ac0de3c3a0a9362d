//! Reads a response's body as JSON.

use serde::de::DeserializeOwned;

use super::{Error, ErrorKind};
use crate::blocking::{self, WaitingOn};
use crate::{Body, BodyError};

impl Body {
    /// Reads the rest of a response's body as JSON. The client's `max_body_size` bounds it.
    ///
    /// # Errors
    /// [`ErrorKind::Decode`] if it is not JSON for a `T`, or else why the body broke off.
    pub async fn json<T: DeserializeOwned>(mut self) -> Result<T, Error> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        serde_json::from_slice(&bytes)
            .map_err(|cause| Error::new(ErrorKind::Decode).because(cause).sent(true))
    }

    /// Like [`json`](Self::json), for a thread that may block.
    pub fn json_blocking<T: DeserializeOwned>(self) -> Result<T, Error> {
        blocking::wait(WaitingOn::Upstream, self.json()).map_err(BodyError::from)?
    }
}
