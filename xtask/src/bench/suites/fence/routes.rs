//! Hung routes and healthy traffic, in applications that sleep as each request says.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Application::{self, Django, Tomcat};
use super::play::{Subject, play_side_by_side};
use super::trial::Trial;
use super::{Group, PROXIES, Workload};
use crate::bench::lab::Lab;
use crate::bench::load::Load;
use crate::bench::peers::Peer::{self, Cofferdam, Unfenced};
use crate::bench::peers::{Server, Upstream};
use crate::tools::progress;

/// The running applications, which later workloads use again.
#[derive(Default)]
pub(super) struct Applications(BTreeMap<(Application, usize), Server>);

impl Applications {
    /// Starts new proxies for each workload, so that nothing learned in one helps in the next.
    pub(super) fn run(&mut self, lab: &Lab, workloads: &[Workload]) -> Result<Vec<Trial>> {
        let mut subjects = Vec::<Subject>::new();
        for &workload in workloads {
            for application in applications(lab, workload) {
                for peer in proxies(lab, workload) {
                    let number = subjects.iter().filter(|it| it.application == application).count();
                    let proxy = lab.launcher.proxy(peer, self.idle(lab, application, number)?)?;
                    subjects.push(Subject::new(workload, application, proxy));
                }
            }
        }
        play_side_by_side(lab, subjects)
    }

    /// Starts it if need be, and waits until it has worked off the last workload.
    fn idle(&mut self, lab: &Lab, application: Application, number: usize) -> Result<Upstream> {
        let server = match self.0.remove(&(application, number)) {
            Some(server) => server,
            None => start(lab, application)?,
        };
        server.first_answer()?;
        let upstream = Upstream { address: server.address, workers: Some(application.workers()) };
        self.0.insert((application, number), server);
        Ok(upstream)
    }
}

/// Both, unless `--only` names one.
fn applications(lab: &Lab, workload: Workload) -> Vec<Application> {
    let [django, tomcat] = [Django, Tomcat].map(|it| lab.options.wants(it.name()));
    // Four workers are too few for several hung routes, and the target of saturation is for 64.
    let suits_django = !matches!(workload, Workload::Half | Workload::Saturated);
    let wanted = [(Django, suits_django && (django || !tomcat)), (Tomcat, tomcat || !django)];
    wanted.into_iter().filter_map(|(it, is_wanted)| is_wanted.then_some(it)).collect()
}

fn proxies(lab: &Lab, workload: Workload) -> Vec<Peer> {
    match workload {
        _ if workload.group() == Group::Healthy => vec![Cofferdam, Unfenced],
        // To a proxy that learns no routes, these are the same as `Quiet`.
        Workload::Id | Workload::Slug | Workload::Method | Workload::Unseen => vec![Cofferdam],
        _ => lab.chosen(&PROXIES),
    }
}

fn start(lab: &Lab, application: Application) -> Result<Server> {
    progress(format_args!("starting {}", application.name()));
    if application == Django {
        return lab.launcher.django(application.workers());
    }
    let tomcat = lab.launcher.tomcat_with_quick_start(application.workers())?;
    tomcat.first_answer()?;
    if !lab.options.quick {
        // This starts every thread and compiles the hottest code.
        Load::SLEEP.run(&tomcat, 1)?;
    }
    Ok(tomcat)
}
