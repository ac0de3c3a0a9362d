//! Moves requests and responses over sockets, inbound and outbound.
