//! A `jeus-web-dd.xml` and its folder, as an application.

use cofferdam_config::{Application, FileList, Handler, HandlerTarget, ServiceGroup};
use cofferdam_engine::spec::{AppSpec, ContextPool, FileRules, FileSet, HandlerSpec, MountSpec};

use super::{Domain, proxy, workers};
use crate::{Files, Group, IntoHandler, ServerError};

impl Domain {
    pub(super) fn app(&self, model: &Application) -> Result<AppSpec, ServerError> {
        let mut pools = Vec::new();
        if let Some(base) = &model.base {
            pools.push(ContextPool {
                name: base.name.clone(),
                group: None,
                workers: workers(base)?,
            });
        }
        for group in &model.service_groups {
            pools.push(ContextPool {
                name: group.pool.name.clone(),
                group: Some(service_group(group)),
                workers: workers(&group.pool)?,
            });
        }
        let mut mounts = Vec::new();
        for handler in &model.handlers {
            let mount = self.mount(handler);
            mounts.push(mount.map_err(|cause| ServerError::part("application", &model.id, cause))?);
        }
        let is_root = |uri: &String| uri.trim_end_matches(['/', '*']).is_empty();
        if !model.handlers.iter().flat_map(|handler| &handler.uris).any(is_root) {
            let [denied, allowed] = [&model.deny_download, &model.allow_download].map(file_set);
            let folder = HandlerSpec::Folder(model.folder.clone(), FileRules { denied, allowed });
            mounts.push(MountSpec::new(["/"], folder));
        }
        Ok(AppSpec {
            id: model.id.clone(),
            context_path: model.context_path.clone(),
            host: model.virtual_host.clone(),
            pools,
            mounts,
        })
    }

    fn mount(&self, model: &Handler) -> Result<MountSpec, String> {
        let handler = match &model.target {
            // The loader has refused any other name.
            HandlerTarget::Named(name) => self.handlers[name].clone(),
            HandlerTarget::Proxy(settings) => HandlerSpec::on_selector(proxy::spec(settings)?),
            HandlerTarget::Folder { path, max_age } => {
                Files::new(path).max_age(*max_age).precompressed().into_spec()
            }
            _ => return Err("this kind of handler is not supported".into()),
        };
        Ok(MountSpec {
            uris: model.uris.clone(),
            handler,
            max_body_size: model.max_post_size,
            watched: model.watch,
        })
    }
}

fn file_set(model: &FileList) -> FileSet {
    let mut set = FileSet::default();
    for path in model.files.iter().chain(&model.directories) {
        set.add_path(path);
    }
    for extension in &model.extensions {
        set.add_extension(extension);
    }
    set
}

fn service_group(model: &ServiceGroup) -> Group {
    let mut group = Group::new(&model.uris);
    for method in &model.methods {
        group = group.method(method);
    }
    for header in &model.headers {
        group = group.header(&header.name, header.value.as_deref());
    }
    for query in &model.queries {
        group = group.query(&query.name, query.value.as_deref());
    }
    group.ignore_case(model.ignore_case).ignore_extension(model.ignore_extension)
}
