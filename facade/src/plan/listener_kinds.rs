//! Listeners that speak AJP13 or framed TCP.
