//! What the spelling of a piece of a URL says: a common word, an id, or perhaps a secret.

mod common;
mod credentials;
mod ids;
mod secrets;
mod urls;

pub(crate) use common::is_common;
pub use credentials::mask_credentials;
pub(crate) use ids::{is_id, split_extension};
pub use secrets::mask_path;
pub(crate) use secrets::{SecretFinder, looks_random};
pub use urls::mask_url;

/// Whether the segment is a version, such as `v2` or `v1beta1`.
pub(crate) fn is_version(segment: &[u8]) -> bool {
    matches!(segment, [b'v', b'0'..=b'9', ..]) && segment.len() <= "v10alpha10".len()
}
