//! The faults. Each is as bad as the guarantee allows, and its guard says what the guarantee assumes.

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use sideflake::id::grid::MachineId;
use sideflake::record::Address;

use super::schedule::Schedule;
use super::{moves, operator, ordinary, recoveries, restores};
use crate::world::{DAY, Link, Millis, Process, SECOND, YEAR, whole_millis};

/// `None` if it cannot happen now.
pub type Fault = fn(&mut Schedule) -> Option<()>;

/// These must cost nothing.
pub const ORDINARY: [(&str, Fault); 19] = [
    ("process: SIGKILL", |run| replace(run, None)),
    ("process: SIGTERM", |run| replace(run, Some(1500))),
    ("process: paused", |run| pause(run, false)),
    ("process: VM suspended", |run| pause(run, true)),
    ("process: all paused for days", skip_days),
    ("process: pulse pod updated", ordinary::update_pulse_pod),
    ("link: outage", ordinary::outage),
    ("link: partitioned or restored", partition),
    ("link: one Lease or the pulse forbidden", bar),
    ("clock: stepped", step_clock),
    ("clock: set back to a used time", rewind_clock),
    ("clock: corrected", correct_clock),
    ("store clock: stepped within the skew", step_store_clock),
    ("store clock: far off", derail_store_clock),
    ("deleted: one Lease", |run| delete_leases(run, false)),
    ("operator: racing apply", operator::apply),
    ("operator: command killed or paused", interrupt),
    ("operator: advance", operator::advance),
    ("operator: retire", operator::retire),
];

pub const ACCIDENTS: [(&str, Fault); 9] = [
    ("process: pulse pod lost", lose_pulse_pod),
    ("deleted: all Leases", |run| delete_leases(run, true)),
    ("deleted: a counter", delete_counter),
    ("deleted: the pool record", delete_record),
    ("deleted: the pulse", delete_pulse),
    ("foreign write: an older Lease", |run| overwrite(run, |address| matches!(address, Address::Lease(_)))),
    ("foreign write: an older counter", |run| overwrite(run, |address| matches!(address, Address::Counter(..)))),
    ("operator: mending", operator::mend),
    ("operator: mending", operator::mend),
];

/// Some are listed twice, to make them likelier.
pub const MOVES: [(&str, Fault); 8] = [
    ("operator: move to another cluster", moves::move_on),
    ("operator: move to another cluster", moves::move_on),
    ("operator: move to another cluster", moves::move_on),
    ("operator: earlier cluster wound up", moves::wind_up),
    ("operator: request or export replayed", moves::replay),
    ("operator: apply of any numbers", moves::reach_out),
    ("operator: freeze or thaw with no move", moves::thaw),
    ("operator: racing apply", operator::apply),
];

pub const DISASTERS: [(&str, Fault); 9] = [
    ("store: snapshot", restores::snapshot),
    ("store: snapshot", restores::snapshot),
    ("store: restored in place", restores::restore),
    ("store: restored in place", restores::restore),
    ("store: restored in place", restores::restore),
    ("process: all killed", kill_all),
    ("process: SIGKILL", |run| replace(run, None)),
    ("link: partitioned or restored", partition),
    ("operator: mending", operator::mend),
];

/// How the names of the disasters themselves begin.
pub const ROLLBACKS: [&str; 3] = ["store: restored", "store: wiped", "store: patched"];

/// Some runs with disasters have these too.
pub const RECOVERIES: [(&str, Fault); 6] = [
    ("store: backup", recoveries::back_up),
    ("store: backup", recoveries::back_up),
    ("store: cloned while it runs", recoveries::clone_live),
    ("store: restored as a copy", recoveries::restore_copy),
    ("store: patched back by a backup tool", recoveries::patch),
    ("store: wiped", recoveries::wipe),
];

fn correct_clock(run: &mut Schedule) -> Option<()> {
    any_sidecar(run).map(|sidecar| run.world[sidecar].clock = 0)
}

fn any_sidecar(run: &mut Schedule) -> Option<Process> {
    let pods = run.pulse_pods.iter().filter(|_| !run.is_ordinary);
    run.sidecars.iter().chain(pods).copied().choose(&mut run.world.rng)
}

/// From a few milliseconds to more than a span.
fn any_length(run: &mut Schedule) -> Millis {
    let scale = run.world.pick(&[20, SECOND, run.duration, 2 * run.duration + 4 * SECOND]);
    run.world.rng.random_range(1..=scale)
}

fn replace(run: &mut Schedule, grace: Option<Millis>) -> Option<()> {
    let sidecar = *run.sidecars.choose(&mut run.world.rng)?;
    run.sidecars.retain(|other| *other != sidecar);
    match grace {
        Some(grace) => run.world.terminate(sidecar, grace),
        None => run.world.kill(sidecar),
    }
    run.start_sidecar();
    Some(())
}

/// So that nobody is left who knows what a restore has lost.
fn kill_all(run: &mut Schedule) -> Option<()> {
    lose_pulse_pod(run);
    let killed = std::mem::take(&mut run.sidecars);
    killed.iter().for_each(|sidecar| run.world.kill(*sidecar));
    restores::restore(run).inspect(|()| run.world.tally.fault("store: restored with no survivor"));
    killed.iter().for_each(|_| run.start_sidecar());
    Some(())
}

/// It is killed, and comes back at the next such fault, or at once.
fn lose_pulse_pod(run: &mut Schedule) -> Option<()> {
    let killed = run.pulse_pods.pop().inspect(|pod| run.world.kill(*pod));
    if killed.is_none() || run.world.rng.random_bool(0.5) {
        let cluster = run.cluster_for_sidecar()?;
        run.start_pulse_pod(cluster);
    }
    Some(())
}

fn pause(run: &mut Schedule, stops_uptime: bool) -> Option<()> {
    let (sidecar, length, now) = (any_sidecar(run)?, any_length(run), run.world.now);
    let host = Some(&mut run.world[sidecar]).filter(|host| host.paused_until <= now)?;
    host.paused_until = now + length;
    host.booted += if stops_uptime { length } else { 0 };
    run.world.note(|| format!("{sidecar} pauses for {length} ms"));
    Some(())
}

/// To just before a midnight in UTC or Warsaw, at times so far on that old days are pruned.
fn skip_days(run: &mut Schedule) -> Option<()> {
    let midnight = (run.world.now / DAY + run.world.pick(&[2, 9])) * DAY - run.world.pick(&[0, DAY / 24]);
    let time = midnight - any_length(run);
    run.world.skip_to(time);
    Some(())
}

fn partition(run: &mut Schedule) -> Option<()> {
    let (sidecar, fate) = (any_sidecar(run)?, run.world.random_fate());
    let link = &mut run.world[sidecar].link;
    *link = Link { fate: link.fate.xor(Some(fate)), ..Link::default() };
    Some(())
}

fn bar(run: &mut Schedule) -> Option<()> {
    let (sidecar, machine) = (any_sidecar(run)?, MachineId(run.world.rng.random_range(0..3)));
    match run.world.rng.random_bool(0.7) {
        true => run.world[sidecar].link.barred = Some(machine),
        false => run.world[sidecar].link.is_pulse_barred ^= true,
    }
    Some(())
}

fn step_clock(run: &mut Schedule) -> Option<()> {
    let length = if run.world.rng.random_bool(0.1) { run.world.pick(&[DAY, 9 * DAY]) } else { any_length(run) };
    let (sidecar, step) = (any_sidecar(run)?, length * run.world.pick(&[-1, 1]));
    run.world[sidecar].clock += step;
    run.world.note(|| format!("{sidecar}'s clock steps by {step} ms"));
    Some(())
}

fn rewind_clock(run: &mut Schedule) -> Option<()> {
    let (sidecar, clock) = (any_sidecar(run)?, run.world.pick(&run.history) - run.world.now);
    run.world[sidecar].clock = clock;
    run.world.note(|| format!("{sidecar}'s clock is {} ms behind", -clock));
    Some(())
}

/// How far store time may go back: the largest `max_clock_skew` that the pool has had.
fn allowed_skew(run: &Schedule) -> Millis {
    let records = run.world.clusters.iter().filter_map(|cluster| cluster.pool());
    records
        .map(|record| whole_millis(record.largest_skew))
        .min()
        .filter(|_| run.lost_record.is_none())
        .unwrap_or(SECOND)
}

fn step_store_clock(run: &mut Schedule) -> Option<()> {
    let skew = allowed_skew(run);
    let within = run.world.rng.random_range(0..=skew);
    run.world.network.servers = [(); 3].map(|()| run.world.pick(&[0, within, skew]));
    Some(())
}

/// Server 0 stays right, for commands to tell the day by. Once spans are lost, time may not go back.
fn derail_store_clock(run: &mut Schedule) -> Option<()> {
    let length = if run.world.rng.random_bool(0.2) { run.world.pick(&[9 * DAY, YEAR]) } else { any_length(run) };
    let (server, sign) = (run.world.pick(&[1, 2]), run.world.pick(&[-1, 1]));
    (!run.has_lost_spans).then(|| run.world.network.servers[server] = sign * length)
}

/// Whether the API servers' time can go on from here without going back by more than the skew.
pub fn has_steady_time(run: &Schedule) -> bool {
    let (skew, network) = (allowed_skew(run), &run.world.network);
    network.servers.iter().all(|offset| (0..=skew).contains(offset)) && network.highest_shown.0 <= run.world.now + skew
}

fn delete_leases(run: &mut Schedule, all: bool) -> Option<()> {
    let mut leases = deletable(run, |address| matches!(address, Address::Lease(_))).filter(|_| has_steady_time(run))?;
    if !all {
        leases = vec![run.world.pick(&leases)];
    }
    for (cluster, address) in leases {
        run.world.clusters[cluster].delete(&address);
    }
    run.has_lost_spans = true;
    Some(())
}

/// An `advance` that finds the counter lost mends it, and its number must then be right.
fn delete_counter(run: &mut Schedule) -> Option<()> {
    let counters = deletable(run, |address| matches!(address, Address::Counter(..)));
    let (cluster, address) = run.world.pick(&counters.filter(|_| !run.is_advancing())?);
    run.world.clusters[cluster].delete(&address).map(drop)
}

/// It holds what a restore has left to do.
fn delete_pulse(run: &mut Schedule) -> Option<()> {
    let cluster = Some(run.any_cluster()).filter(|_| !run.has_restored())?;
    run.world.clusters[cluster].delete(&Address::Pulse).map(drop)
}

/// Somebody puts a saved object back. That assumes what its deletion would.
fn overwrite(run: &mut Schedule, is_wanted: fn(&Address) -> bool) -> Option<()> {
    run.world.clusters[0].pool().filter(|record| !record.is_pending())?;
    let saved = run.saved.get_or_insert_with(|| run.world.clusters[0].clone());
    let has_changed = |it: &Address| run.world.clusters[0].get(it).is_some_and(|now| saved.get(it) != Some(now));
    let address = saved.addresses().filter(|it| is_wanted(it) && has_changed(it)).choose(&mut run.world.rng)?.clone();
    let (record, is_lease) = (saved.get(&address)?.clone(), matches!(address, Address::Lease(_)));
    (run.lost_record.is_none() && if is_lease { has_steady_time(run) } else { !run.is_advancing() }).then(|| {
        run.has_lost_spans |= is_lease;
        run.world.clusters[0].put_foreign(&address, record);
    })
}

/// Losing the record together with the objects that it lists is a wipe, after which the sidecars must stop.
fn deletable(run: &Schedule, is_wanted: impl Fn(&Address) -> bool) -> Option<Vec<(usize, Address)>> {
    let clusters = run.world.clusters.iter().enumerate();
    let objects = clusters.flat_map(|(index, cluster)| cluster.addresses().map(move |address| (index, address)));
    let wanted: Vec<_> = objects.filter(|(_, address)| is_wanted(address)).map(|(at, it)| (at, it.clone())).collect();
    Some(wanted).filter(|wanted| !wanted.is_empty() && run.lost_record.is_none())
}

/// Deletes it from a pool that shows its use, or brings it back from the backup.
fn delete_record(run: &mut Schedule) -> Option<()> {
    if run.lost_record.is_some() {
        recoveries::restore_record(run);
        return None;
    }
    let is_used = run.world.clusters[0].lease(MachineId(0))?.holder.is_some();
    let cluster = &run.world.clusters[0];
    let has_leases = cluster.pool()?.pool.machine_ids.iter().all(|id| {
        cluster.lease(id).is_some_and(|it| it.ceiling.is_some())
            && !cluster.version(&Address::Lease(id)).unwrap().is_foreign
    });
    let has_counters = cluster.pool()?.pool.generators.iter().all(|(name, each)| {
        each.kind.counter_store().is_none_or(|home| cluster.is_sound(&Address::Counter(name.clone(), home)))
    });
    (is_used && run.is_quiet() && has_leases && has_counters)
        .then(|| run.lost_record = run.world.clusters[0].delete(&Address::Pool))
}

/// Commands are short, so this starts one if none is running.
fn interrupt(run: &mut Schedule) -> Option<()> {
    if !run.commands.iter().any(|command| run.world.is_running(*command)) {
        operator::apply(run)?;
        let events = run.world.rng.random_range(0..100);
        (0..events).all(|_| run.world.step(run.world.now + SECOND));
    }
    let running: Vec<_> = run.commands.iter().copied().filter(|command| run.world.is_running(*command)).collect();
    let command = *running.choose(&mut run.world.rng)?;
    match run.world.rng.random_bool(0.5) {
        true => run.world.kill(command),
        false => run.world[command].paused_until = run.world.now + any_length(run),
    }
    Some(())
}
