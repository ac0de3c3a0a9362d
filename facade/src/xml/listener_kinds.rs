//! `<ajp13-listener>` and `<tcp-listener>`.

use cofferdam_config::{self as config, Framing};

use crate::tcp::{LengthPrefixed, Lines};
use crate::{Ajp13, Listener, ServerError, Workers};

pub(super) fn ajp13(name: &str, model: &config::Ajp13, workers: Workers) -> Listener {
    let secret = model.secret.as_ref().map(|secret| secret.expose());
    let settings = secret.map_or_else(Ajp13::without_secret, Ajp13::with_secret);
    let settings = model.packet_size.into_iter().fold(settings, Ajp13::packet_size);
    Listener::ajp13(name, model.listener.address, workers, settings)
}

pub(super) fn tcp(
    name: &str,
    model: &config::Tcp,
    workers: Workers,
) -> Result<Listener, ServerError> {
    let refuse = |cause| ServerError::part("tcp-listener", name, cause);
    let (address, path) = (model.listener.address, &model.dispatch_path);
    http::Uri::try_from(path)
        .map_err(|_| refuse("the dispatch-path has a character that a URL must escape with `%`"))?;
    let limit = model.max_frame_size.into_iter();
    Ok(match model.framing {
        Framing::Line => {
            let framing = limit.fold(Lines::new(path), Lines::max_frame_size);
            Listener::tcp(name, address, workers, framing)
        }
        Framing::LengthPrefix => {
            let framing = limit.fold(LengthPrefixed::new(path), LengthPrefixed::max_frame_size);
            Listener::tcp(name, address, workers, framing)
        }
        _ => return Err(refuse("this framing is not supported")),
    })
}
