//! Chooses a target by connection, virtual host and path.
