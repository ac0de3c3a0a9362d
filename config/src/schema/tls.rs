//! `<ssl>`, in which every setting is honoured or refused.

use std::path::PathBuf;

use super::address;
use crate::jeus::table::{self, KEYSTORE_FIX};
use crate::read::{Node, Unknown, Value};
use crate::{ClientTls, ServerTls};

pub(super) const SERVER: &[&str] = &["certificate-file", "key-file"];
pub(super) const KEYSTORE: &[&str] =
    &["keystore-file", "keystore-pass", "keystore-keypassword", "key-alias"];

pub(super) fn server(ssl: Node<'_>) -> Option<ServerTls> {
    let known = [SERVER, KEYSTORE].concat();
    ssl.check_children(&known, Unknown::Refuse);
    // One error is enough for all the settings of a keystore.
    if let Some(setting) = ssl.children().find(|child| KEYSTORE.contains(&child.name())) {
        setting.apply_decision();
        return None;
    }
    let certificate_file = ssl.require("certificate-file", "cert.pem").and_then(pem_file);
    let key_file = ssl.require("key-file", "key.pem").and_then(pem_file);
    Some(ServerTls { certificate_file: certificate_file?, key_file: key_file? })
}

pub(super) fn client(ssl: Node<'_>) -> ClientTls {
    ssl.check_children_as(&table::SSL, &["ca-file", "server-name"], Unknown::Refuse);
    ClientTls {
        ca_file: ssl.get("ca-file").and_then(pem_file),
        server_name: ssl.get("server-name").and_then(|it| address::host(&it)),
    }
}

pub(super) fn pem_file(value: Value<'_>) -> Option<PathBuf> {
    let name = value.text.to_ascii_lowercase();
    if [".jks", ".keystore", ".p12", ".pfx"].iter().any(|ending| name.ends_with(ending)) {
        return value.refuse("is a Java keystore, and only PEM files are read", KEYSTORE_FIX);
    }
    value.existing_file()
}
