//! A `jeus-web-dd.xml` and its folder, as an [`App`].

use std::sync::Arc;

use cofferdam_config::{Application, HandlerTarget};

use super::{Domain, proxy, workers};
use crate::{App, Mount, ServerError};

impl Domain {
    /// Reads the application in `folder`, for a live deploy.
    #[cfg(feature = "admin")]
    pub(crate) fn read_app(
        &self,
        folder: &std::path::Path,
        id: &str,
        context_path: Option<&str>,
    ) -> Result<App, ServerError> {
        let loaded = self.loader().load_application(folder, id, context_path);
        self.app(&super::logging_warnings(loaded)?)
    }

    pub(super) fn app(&self, model: &Application) -> Result<App, ServerError> {
        let mut app =
            App { host: model.virtual_host.clone(), ..App::new(&model.id, &model.context_path) };
        if let Some(base) = &model.base {
            app = app.base(&base.name, workers(base)?);
        }
        for group in &model.service_groups {
            app = app.group(&group.pool.name, &group.uris, workers(&group.pool)?);
        }
        for handler in &model.handlers {
            let mut mount = match &handler.target {
                // The loader has refused any other name.
                HandlerTarget::Named(name) => {
                    Mount::shared(&handler.uris, Arc::clone(&self.handlers[name]))
                }
                HandlerTarget::Proxy(settings) => {
                    let proxy = proxy::handler(settings)
                        .map_err(|cause| ServerError::part("application", &model.id, cause))?;
                    Mount::shared(&handler.uris, proxy).made_from(format!("{settings:?}"))
                }
                _ => {
                    return Err(ServerError::part(
                        "application",
                        &model.id,
                        "this kind of handler is not supported",
                    ));
                }
            };
            (mount.max_body_size, mount.watched) = (handler.max_post_size, handler.watch);
            app = app.mount(mount);
        }
        Ok(app.files(&model.folder))
    }
}
