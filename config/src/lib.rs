//! Reads and checks JEUS-style domain.xml and jeus-web-dd.xml files.
