//! Outages that no route explains: in a shop on PostgreSQL, and in a Tomcat that has too much work.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::process::{Signal, kill_process};

use super::Application::{ComputingTomcat, Shop};
use super::play::{Subject, Trouble, play_side_by_side};
use super::trial::Trial;
use super::{PROXIES, Workload};
use crate::bench::lab::Lab;
use crate::bench::load::Load;
use crate::bench::peers::Peer::Cofferdam;
use crate::bench::peers::{Server, Upstream};
use crate::tools::progress;

/// Every proxy of every workload has a shop of its own.
pub(super) fn in_shops(lab: &Lab, workloads: &[Workload]) -> Result<Vec<Trial>> {
    progress("starting PostgreSQL and the shops");
    let postgres = lab.launcher.postgres()?;
    let (mut shops, mut subjects) = (Vec::new(), Vec::new());
    for &workload in workloads {
        for peer in lab.chosen(&PROXIES) {
            let schema = postgres.create_shop(shops.len())?;
            let shop = lab.launcher.shop(Shop.workers(), &schema)?;
            shop.first_answer()?;
            let (phases, pid) = (workload.phases(lab.options.quick), shop.pid());
            let hold = |lock| -> Trouble {
                let sql = format!("{lock}; SELECT pg_sleep({})", phases.relief - phases.onset);
                Box::new(move || schema.execute(&sql))
            };
            let trouble = match workload {
                Workload::Row => Some(hold("SELECT FROM shop_order WHERE id = 7 FOR UPDATE")),
                Workload::Table | Workload::Resolver => Some(hold("LOCK TABLE shop_invoice")),
                Workload::Reload => {
                    Some(Box::new(move || Ok(kill_process(pid, Signal::HUP)?)) as _)
                }
                _ => None,
            };
            // With a limit, the other proxies would refuse what can wait for the new workers.
            let workers =
                (peer == Cofferdam || workload != Workload::Reload).then_some(Shop.workers());
            let proxy = lab.launcher.proxy(peer, Upstream { address: shop.address, workers })?;
            subjects.push(Subject { trouble, ..Subject::new(workload, Shop, proxy) });
            shops.push(shop);
        }
    }
    play_side_by_side(lab, subjects)
}

/// Tomcat needs the whole processor, so the proxies take turns. cofferdam is told no number.
pub(super) fn overload(lab: &Lab) -> Result<Vec<Trial>> {
    let tomcat = lab.launcher.tomcat_with_quick_start(ComputingTomcat.workers())?;
    tomcat.first_answer()?;
    let connections = 4 * thread::available_parallelism()?.get() as u32;
    let load = Load { path: "/peak?cpu=20", connections, ..Load::HELLO };
    load.run(&tomcat, 1)?;
    let peak = load.run(&tomcat, 3)?.rate;
    println!("Tomcat's peak, with {connections} connections, is {peak:.0} requests a second.\n");
    let mut trials = Vec::new();
    for peer in lab.chosen(&PROXIES) {
        await_idle(&tomcat)?;
        let workers = (peer != Cofferdam).then_some(ComputingTomcat.workers());
        let proxy = lab.launcher.proxy(peer, Upstream { address: tomcat.address, workers })?;
        let places = peak * ComputingTomcat.mean_seconds();
        let subject =
            Subject { places, ..Subject::new(Workload::Overload, ComputingTomcat, proxy) };
        trials.extend(play_side_by_side(lab, vec![subject])?);
    }
    Ok(trials)
}

fn await_idle(server: &Server) -> Result<()> {
    loop {
        let before = server.cpu_seconds()?;
        thread::sleep(Duration::from_millis(300));
        if server.cpu_seconds()? - before < 0.03 {
            return Ok(());
        }
    }
}
