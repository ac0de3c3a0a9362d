//! Writes an IP address as text. `Display` takes several times as long for IPv4.

use std::net::IpAddr;

use smallvec::SmallVec;

pub(crate) fn address_text(address: IpAddr) -> SmallVec<[u8; 16]> {
    let IpAddr::V4(address) = address else { return address.to_string().into_bytes().into() };
    let mut text = SmallVec::new();
    for octet in address.octets() {
        text.extend(itoa::Buffer::new().format(octet).bytes());
        text.push(b'.');
    }
    text.pop();
    text
}
