//! Sends each proxy its schedule, all at the same time.

use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use anyhow::Result;

use super::trial::Trial;
use super::{Application, Workload};
use crate::bench::lab::Lab;
use crate::bench::load::play;
use crate::bench::peers::{Peer, Server};
use crate::tools::{progress, target_dir};

/// Time to draw the schedules before the first request is due.
const LEAD_TIME: Duration = Duration::from_secs(1);

/// What is done to an application at the onset.
pub(super) type Trouble = Box<dyn FnOnce() -> Result<()> + Send>;

/// A proxy, and what will happen to it.
pub(super) struct Subject {
    pub(super) workload: Workload,
    pub(super) application: Application,
    pub(super) proxy: Server,
    /// How many requests the application can work on at full speed.
    pub(super) places: f64,
    pub(super) trouble: Option<Trouble>,
}

impl Subject {
    pub(super) fn new(workload: Workload, application: Application, proxy: Server) -> Self {
        Self { workload, application, proxy, places: application.workers().into(), trouble: None }
    }
}

/// Returns a trial for each subject, in their order.
pub(super) fn play_side_by_side(lab: &Lab, mut subjects: Vec<Subject>) -> Result<Vec<Trial>> {
    let mut titles = Vec::from_iter(subjects.iter().map(|it| it.workload.title()));
    titles.dedup();
    progress(titles.join("; "));
    let start = Instant::now() + LEAD_TIME;
    let epoch_ms = (SystemTime::UNIX_EPOCH.elapsed()? + LEAD_TIME).as_millis();
    let mut trials = thread::scope(|scope| {
        let (mut players, mut troubles) = (Vec::new(), Vec::new());
        for subject in &mut subjects {
            let Subject { workload, application, places, .. } = *subject;
            let Server { peer: proxy, address, .. } = subject.proxy;
            let phases = workload.phases(lab.options.quick);
            players.push(scope.spawn(move || {
                let schedule = workload.schedule(application, places, phases, epoch_ms);
                let answered = play(address, &schedule.arrivals, start, workload.patience())?;
                let fenced = Vec::new();
                Ok(Trial { workload, application, proxy, phases, schedule, answered, fenced })
            }));
            troubles.extend(subject.trouble.take().map(|trouble| {
                scope.spawn(move || {
                    thread::sleep(start + Duration::from_secs_f64(phases.onset) - Instant::now());
                    trouble()
                })
            }));
        }
        troubles.into_iter().try_for_each(|it| it.join().expect("a trouble does not panic"))?;
        let trials = players.into_iter().map(|it| it.join().expect("a player does not panic"));
        trials.collect::<Result<Vec<_>>>()
    })?;
    for (trial, Subject { proxy, .. }) in trials.iter_mut().zip(&subjects) {
        proxy.ensure_running()?;
        if proxy.peer == Peer::Cofferdam {
            let log = proxy.output();
            trial.fenced = log.lines().filter_map(fenced).collect();
            keep_log(trial, log)?;
        }
    }
    Ok(trials)
}

/// What a line of the log says has been fenced.
fn fenced(line: &str) -> Option<String> {
    let name = || {
        let (_, rest) = line.split_once("Route ").or(line.split_once("Label "))?;
        Some(rest.split_once(" holds ")?.0.to_owned())
    };
    line.contains("It is fenced").then(|| name().unwrap_or_default())
}

/// Keeps cofferdam's log, with the requests that were lost.
fn keep_log(trial: &Trial, mut log: String) -> Result<()> {
    let folder = target_dir().join("bench/fence");
    fs::create_dir_all(&folder)?;
    log.extend(trial.losses());
    let name = format!("{:?}-{}.log", trial.workload, trial.application.name());
    Ok(fs::write(folder.join(name.to_lowercase()), log)?)
}
