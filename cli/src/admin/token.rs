//! How a token that a server made gets to `cofferdam admin`: through the state folder.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use crate::state::{StateFolder, StateRoot};

pub(crate) const FILE: &str = "admin-token";
/// Says which listener the token is for, so that it is sent to no other.
const ADDRESS_FILE: &str = "admin-address";

/// Returns the file, unless it could not be written.
pub(crate) fn save(folder: &StateFolder, admin: SocketAddr, token: &str) -> Option<PathBuf> {
    let is_saved = folder.write(FILE, token) && folder.write(ADDRESS_FILE, &admin.to_string());
    is_saved.then(|| folder.file(FILE))
}

/// Removes the token of an earlier run, if there is one.
pub(crate) fn forget(folder: &StateFolder) {
    for name in [ADDRESS_FILE, FILE] {
        _ = fs::remove_file(folder.file(name));
    }
}

/// Returns the folder of the last server on this machine whose admin listener had this address.
pub(super) fn find_folder(host: &str, port: u16) -> Option<StateFolder> {
    let has_address = |folder: &StateFolder| {
        let bound = folder.read(ADDRESS_FILE).ok().and_then(|text| text.parse().ok());
        bound.is_some_and(|bound: SocketAddr| bound.port() == port && reaches(host, bound.ip()))
    };
    let written = |folder: &StateFolder| folder.file(FILE).metadata().ok()?.modified().ok();
    StateRoot::usual_folders().filter(has_address).max_by_key(written)
}

fn reaches(host: &str, bound: IpAddr) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) => ip == bound || (ip.is_loopback() && bound.is_unspecified()),
        Err(_) => host == "localhost" && (bound.is_loopback() || bound.is_unspecified()),
    }
}

#[cfg(test)]
mod tests {
    use super::reaches;

    #[test]
    fn a_token_is_found_only_for_a_host_that_is_surely_its_listener() {
        for (host, bound, expected) in [
            ("[::1]", "::1", true),
            ("localhost", "127.0.0.1", true),
            ("127.0.0.1", "0.0.0.0", true),
            ("127.0.0.2", "127.0.0.1", false),
            ("192.0.2.1", "0.0.0.0", false),
            ("shop.test", "0.0.0.0", false),
        ] {
            assert_eq!(reaches(host, bound.parse().unwrap()), expected, "{host} {bound}");
        }
    }
}
