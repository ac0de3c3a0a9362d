//! Automatic fences in front of real applications, beside proxies that are told the same number.
//!
//! The applications sleep rather than compute. So every proxy has an application of its own, and
//! all of them get the same schedule of requests at the same time.

mod axum;
mod chart;
mod tables;
mod traffic;
mod trial;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use anyhow::{Context, Result};
use clap::ValueEnum;

use self::traffic::Schedule;
pub(crate) use self::traffic::Workload;
use self::trial::Trial;
use crate::bench::lab::Lab;
use crate::bench::load::{Answered, Load, Patience, play};
use crate::bench::peers::Peer::{self, Cofferdam, Haproxy, Nginx, Unfenced};
use crate::bench::peers::{Server, Upstream, WORKERS};
use crate::tools::{progress, root};

const QUICK: [Workload; 3] = [Workload::Quiet, Workload::Steady, Workload::Saturated];
/// Time to draw the schedules before the first request is due.
const LEAD_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Application {
    Django,
    Tomcat,
}

impl Application {
    const ALL: [Self; 2] = [Self::Django, Self::Tomcat];

    /// Both, unless `--only` names one.
    fn chosen(lab: &Lab) -> Vec<Self> {
        let named: Vec<_> =
            Self::ALL.into_iter().filter(|it| lab.options.wants(it.name())).collect();
        if named.is_empty() { Self::ALL.into() } else { named }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Django => "Django",
            Self::Tomcat => "Tomcat",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Django => "Django on gunicorn, 4 workers",
            Self::Tomcat => "Tomcat, 64 threads",
        }
    }

    fn places(self) -> u32 {
        match self {
            Self::Django => 4,
            Self::Tomcat => WORKERS,
        }
    }

    /// How long a healthy request works.
    fn mean_seconds(self) -> f64 {
        match self {
            Self::Django => 0.03,
            Self::Tomcat => 0.1,
        }
    }

    fn most_healthy_load(self) -> f64 {
        match self {
            Self::Django => 0.4,
            Self::Tomcat => 0.7,
        }
    }
}

/// The running applications. Each workload uses as many of each kind as it has proxies.
#[derive(Default)]
struct Applications(BTreeMap<(Application, usize), Server>);

impl Applications {
    /// Starts it if need be, and waits until it has worked off the last workload.
    fn idle(&mut self, lab: &Lab, application: Application, number: usize) -> Result<Upstream> {
        let server = match self.0.remove(&(application, number)) {
            Some(server) => server,
            None => start(lab, application)?,
        };
        server.first_answer()?;
        let upstream = Upstream { address: server.address, workers: Some(application.places()) };
        self.0.insert((application, number), server);
        Ok(upstream)
    }
}

fn start(lab: &Lab, application: Application) -> Result<Server> {
    progress(format_args!("starting {}", application.name()));
    let server = match application {
        Application::Django => lab.launcher.django(application.places())?,
        Application::Tomcat => lab.launcher.start(Peer::Tomcat)?,
    };
    server.first_answer()?;
    if !lab.options.quick {
        // This loads every worker and compiles the hottest code.
        Load::SLEEP.run(&server, if application == Application::Tomcat { 3 } else { 1 })?;
    }
    Ok(server)
}

pub(crate) fn run(lab: &Lab) -> Result<()> {
    if lab.options.wants("cofferdam") {
        run_proxies(lab)?;
    }
    if lab.options.wants("axum") {
        axum::run(lab)?;
    }
    Ok(())
}

fn run_proxies(lab: &Lab) -> Result<()> {
    let workloads = match &lab.options.workload[..] {
        [] if lab.options.quick => &QUICK,
        [] => Workload::value_variants(),
        chosen => chosen,
    };
    let (mut applications, mut trials) = (Applications::default(), Vec::new());
    if !lab.options.quick {
        // The JVMs compile much in their first workload, which would delay the other applications.
        progress("warming up, with a workload that does not count");
        run_workload(lab, &mut applications, Workload::Busiest)?;
    }
    let outcome = workloads.iter().try_for_each(|&workload| {
        trials.extend(run_workload(lab, &mut applications, workload)?);
        Ok(())
    });
    tables::print(&trials);
    write_chart(lab, &trials).and(outcome)
}

/// Starts new proxies, so that nothing learned in one workload helps in the next.
fn run_workload(
    lab: &Lab,
    applications: &mut Applications,
    workload: Workload,
) -> Result<Vec<Trial>> {
    let peers = match workload.is_incident() {
        true => lab.chosen(&[Cofferdam, Nginx, Haproxy]),
        false => vec![Cofferdam, Unfenced],
    };
    let mut proxies = Vec::new();
    for application in Application::chosen(lab).into_iter().filter(|&it| workload.suits(it)) {
        for (number, &peer) in peers.iter().enumerate() {
            let upstream = applications.idle(lab, application, number)?;
            proxies.push((application, lab.launcher.proxy(peer, upstream)?));
        }
    }
    play_workload(lab, proxies, workload)
}

/// Returns a trial for each proxy, in their order.
fn play_workload(
    lab: &Lab,
    proxies: Vec<(Application, Server)>,
    workload: Workload,
) -> Result<Vec<Trial>> {
    progress(workload.title());
    let phases = workload.phases(lab.options.quick);
    let start = Instant::now() + LEAD_TIME;
    let epoch_ms = (SystemTime::UNIX_EPOCH.elapsed()? + LEAD_TIME).as_millis();
    let schedules = BTreeMap::from(
        Application::ALL.map(|it| (it, Rc::new(workload.schedule(it, phases, epoch_ms)))),
    );
    let answers = play_all(&proxies, &schedules, start, workload.patience())?;

    let mut trials = Vec::new();
    for ((application, proxy), answered) in proxies.into_iter().zip(answers) {
        proxy.ensure_running()?;
        let fenced = fenced_routes(&proxy);
        let schedule = schedules[&application].clone();
        trials.push(Trial {
            workload,
            application,
            proxy: proxy.peer,
            phases,
            schedule,
            answered,
            fenced,
        });
    }
    Ok(trials)
}

fn play_all(
    proxies: &[(Application, Server)],
    schedules: &BTreeMap<Application, Rc<Schedule>>,
    start: Instant,
    patience: Patience,
) -> Result<Vec<Answered>> {
    thread::scope(|scope| {
        let mut players = Vec::new();
        for (application, proxy) in proxies {
            let (address, arrivals) = (proxy.address, &schedules[application].arrivals);
            players.push(scope.spawn(move || play(address, arrivals, start, patience)));
        }
        players.into_iter().map(|player| player.join().expect("a player does not panic")).collect()
    })
}

/// The route of each alert in the log that a fence has gone up.
fn fenced_routes(proxy: &Server) -> Vec<String> {
    let route = |line: &str| Some(line.split_once("Route ")?.1.split_once(" holds ")?.0.to_owned());
    let log = proxy.output();
    let alerts = log.lines().filter(|line| line.contains("It is fenced"));
    alerts.map(|line| route(line).unwrap_or_default()).collect()
}

fn write_chart(lab: &Lab, trials: &[Trial]) -> Result<()> {
    let shown: Vec<_> = trials.iter().filter(|trial| trial.workload == Workload::Quiet).collect();
    let is_whole = !lab.options.quick && lab.options.only.is_empty();
    let path = lab.options.fence_chart.clone().or(is_whole.then(|| root().join("docs/fence.svg")));
    match path {
        Some(path) if !shown.is_empty() => fs::write(&path, chart::svg(&shown))
            .with_context(|| format!("cannot write {}", path.display())),
        _ => Ok(()),
    }
}
