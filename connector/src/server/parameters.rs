//! Counts the parameters of a query and a URL-encoded form as their bytes pass.

use crate::BodyError;

/// Counts the parts between `&`s that are not empty.
#[derive(Debug)]
pub struct ParameterCounter {
    limit: usize,
    count: usize,
    is_in_parameter: bool,
}

impl ParameterCounter {
    /// Counts `query`, and returns the counter for the form that may follow.
    pub fn after_query(query: &str, limit: usize) -> Result<Self, BodyError> {
        let mut counter = Self { limit, count: 0, is_in_parameter: false };
        counter.count(query.as_bytes())?;
        Ok(Self { is_in_parameter: false, ..counter })
    }

    pub(super) fn count(&mut self, bytes: &[u8]) -> Result<(), BodyError> {
        for &byte in bytes {
            self.count += usize::from(byte != b'&' && !self.is_in_parameter);
            self.is_in_parameter = byte != b'&';
        }
        if self.count > self.limit { Err(BodyError::TooManyParameters(self.limit)) } else { Ok(()) }
    }
}
