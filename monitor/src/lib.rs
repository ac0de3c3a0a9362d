//! A watchdog that reports, interrupts and replaces blocked workers.
