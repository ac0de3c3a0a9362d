//! An elastic, bounded thread pool for blocking work.
