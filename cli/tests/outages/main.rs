//! `cofferdam proxy` in front of an application in trouble: who is held back, and who is not.

mod application;
mod blame;
mod front;
mod handler;
mod harm;
mod story;
#[path = "../support/mod.rs"]
mod support;
mod workers;
