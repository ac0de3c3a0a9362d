//! Writes an IP address as text. `Display` takes several times as long for IPv4.

use std::net::IpAddr;

use smallvec::SmallVec;

pub fn address_text(address: IpAddr) -> SmallVec<[u8; 16]> {
    let IpAddr::V4(address) = address else { return address.to_string().into_bytes().into() };
    let (mut text, mut length) = ([b'.'; 16], 0);
    for octet in address.octets() {
        for digit in itoa::Buffer::new().format(octet).bytes() {
            text[length] = digit;
            length += 1;
        }
        length += 1;
    }
    SmallVec::from_buf_and_len(text, length - 1)
}
