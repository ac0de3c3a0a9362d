//! Responses that come before the final one, such as `103 Early Hints`.

use http::header::CONTENT_LENGTH;
use http::response;

use super::ConnectionScope;
use crate::hop_by_hop;

/// A protocol's way to send them.
pub(crate) trait InterimSender {
    fn send_interim(&self, head: response::Parts);
}

impl ConnectionScope {
    /// Sends a 1xx response ahead of the answer, if the client speaks HTTP/1.1 or HTTP/2.
    ///
    /// Call it from the dispatcher's future. It ignores 100 and 101, which the listener sends itself.
    pub fn send_interim(&self, mut head: response::Parts) {
        if let Some(sender) = self.interim.as_ref().and_then(std::rc::Weak::upgrade)
            && (102..200).contains(&head.status.as_u16())
        {
            hop_by_hop::remove_with(&mut head.headers, |name| name == CONTENT_LENGTH);
            sender.send_interim(head);
        }
    }
}
