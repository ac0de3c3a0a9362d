//! Loads a listener's certificate, together with those of the virtual hosts.

use cofferdam_connector::server::Service;

use crate::ServerError;
use crate::spec::{ListenerSpec, ServerSpec};

/// The virtual hosts' certificates, during one change.
#[cfg_attr(not(feature = "tls"), expect(dead_code))]
pub(super) struct HostCertificates<'a> {
    spec: &'a ServerSpec,
    old: &'a ServerSpec,
}

impl<'a> HostCertificates<'a> {
    pub(super) fn new(spec: &'a ServerSpec, old: &'a ServerSpec) -> Self {
        Self { spec, old }
    }
}

#[cfg(feature = "tls")]
impl HostCertificates<'_> {
    /// Whether `listener` would show other certificates than before, its own apart.
    pub(super) fn have_changed_for(&self, listener: &ListenerSpec) -> bool {
        let [new, old] = [self.spec, self.old]
            .map(|spec| spec.host_certificates().map(|(host, files)| (&host.host_names, files)));
        listener.is_https() && !new.eq(old)
    }

    /// Makes `service` require TLS, if `listener` has a certificate.
    pub(super) fn add_tls(
        &self,
        service: Service,
        listener: &ListenerSpec,
    ) -> Result<Service, ServerError> {
        let Some(own) = listener.port().and_then(|port| port.tls.as_ref()) else {
            return Ok(service);
        };
        let own = own.load().map_err(|cause| listener.error(cause))?;
        let mut by_name = Vec::new();
        for (host, files) in self.spec.host_certificates().filter(|_| listener.is_https()) {
            let tls =
                files.load().map_err(|it| ServerError::part("virtual host", &host.name, it))?;
            let names = host.host_names.iter().flat_map(|it| cofferdam_router::canonical_host(it));
            by_name.extend(names.map(|name| (name.into_owned(), tls.clone())));
        }
        Ok(service.tls(&own.with_names(by_name)))
    }
}

#[cfg(not(feature = "tls"))]
impl HostCertificates<'_> {
    pub(super) fn have_changed_for(&self, _: &ListenerSpec) -> bool {
        false
    }

    pub(super) fn add_tls(
        &self,
        service: Service,
        _: &ListenerSpec,
    ) -> Result<Service, ServerError> {
        Ok(service)
    }
}
