//! `<ssl>`, in which every setting is honoured or refused.

use std::path::PathBuf;

use super::address;
use crate::read::{Node, Others, Value};
use crate::{ClientTls, ServerTls};

const KEYSTORE: [&str; 6] = [
    "keystore-file",
    "keystore-pass",
    "keystore-keypassword",
    "keystore-type",
    "key-alias",
    "key-management-algorithm",
];
const KEYSTORE_FIX: &str = "convert it with \
    `keytool -importkeystore -srckeystore KEYSTORE -destkeystore tls.p12 -deststoretype PKCS12`, \
    `openssl pkcs12 -in tls.p12 -nokeys -out cert.pem` and \
    `openssl pkcs12 -in tls.p12 -nocerts -nodes -out key.pem`, then replace the keystore settings \
    with <certificate-file>cert.pem</certificate-file> and <key-file>key.pem</key-file>";

/// Settings of JEUS that we cannot honour, and why.
const UNSUPPORTED: [(&str, &str); 7] = [
    ("client-auth", NO_CLIENT_CERTIFICATES),
    ("truststore-file", NO_TRUSTSTORE),
    ("truststore-pass", NO_TRUSTSTORE),
    ("truststore-type", NO_TRUSTSTORE),
    ("crl-file", "revocation lists are not read"),
    ("ssl-protocol", "the versions are always TLS 1.2 and 1.3"),
    ("cipher-suite", "the cipher suites cannot be chosen"),
];
const NO_CLIENT_CERTIFICATES: &str = "client certificates are not checked";
const NO_TRUSTSTORE: &str = "Java truststores are not read";

pub(super) fn server(ssl: Node<'_>) -> Option<ServerTls> {
    refuse_others(ssl, &[&["certificate-file", "key-file"], &KEYSTORE[..]].concat());
    if let Some(setting) = ssl.children().find(|child| KEYSTORE.contains(&child.name())) {
        setting.error("<ssl> names a Java keystore, and only PEM files are read", KEYSTORE_FIX);
        return None;
    }
    let certificate_file = ssl.require("certificate-file", "cert.pem").and_then(pem_file);
    let key_file = ssl.require("key-file", "key.pem").and_then(pem_file);
    Some(ServerTls { certificate_file: certificate_file?, key_file: key_file? })
}

pub(super) fn client(ssl: Node<'_>) -> ClientTls {
    refuse_others(ssl, &["ca-file", "server-name"]);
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

fn refuse_others(ssl: Node<'_>, known: &[&str]) {
    let mut known = known.to_vec();
    for (name, why) in UNSUPPORTED {
        for setting in ssl.all(name).filter(|setting| !asks_for_nothing(*setting)) {
            let fix = "remove it if you can do without it, or end TLS in a front server";
            setting.error(format!("<{name}> cannot be honoured: {why}"), fix);
        }
        known.extend(ssl.has(name).then_some(name));
    }
    ssl.allow(&known, Others::Refuse);
}

fn asks_for_nothing(setting: Node<'_>) -> bool {
    setting.name() == "client-auth"
        && ["false", "unnecessary"].iter().any(|off| off.eq_ignore_ascii_case(setting.raw_text()))
}
