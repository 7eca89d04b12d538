//! What limits a variant's speed, in a sentence.

use crate::base::text::{count, listed, percent};
use crate::engine::journal::Work;
use crate::engine::measure::Floor;
use crate::engine::measure::observe::Loop;
use crate::engine::report::observed::Seen;

/// A ceiling bounds a variant that reaches this share of it.
const NEAR: f64 = 0.6;
/// A variant that reaches this share of a ceiling is beyond it by more than noise.
const FAR_BEYOND: f64 = 1.1;
/// Threads that spend more of a call than this on no task are worth a mention.
const LONG_WAIT: f64 = 0.25;
/// A median this many times longer than the CPU time explains must include waiting for a CPU.
const HELD_UP: f64 = 1.25;

/// What bounds a variant, in plain sentences. The `floor` was measured on all `cpus`.
pub(super) fn bound(seen: Seen, floor: Option<Floor>, work: Work, cpus: usize) -> String {
    let (observation, busy) = (seen.observation, seen.observation.busy_cpus());
    let long_queue = observation.queued().filter(|queued| *queued > LONG_WAIT);
    let Some((queued, busy)) = long_queue.zip(busy) else { return usual_bound(seen, busy, floor, work, cpus) };
    // The counters are means, and the median of short calls leaves out the few that lost their CPU.
    let (cpu_ms, threads) = (busy * observation.wall_ms, (busy / (1.0 - queued)).max(1.0));
    let queued = percent(queued);
    if seen.ms > HELD_UP * cpu_ms / threads {
        return format!(
            "It is bound by the CPUs that it gets: its threads wait for a CPU {queued} of the time. The machine is busy, or there are more threads than CPUs."
        );
    }
    let usual = usual_bound(seen, Some(threads), floor, work, cpus);
    format!(
        "{usual} The machine was busy: its threads queued for a CPU {queued} of the time, which the median leaves out."
    )
}

/// What bounds a variant that does not have to wait for its `busy` CPUs.
fn usual_bound(seen: Seen, busy: Option<f64>, floor: Option<Floor>, work: Work, cpus: usize) -> String {
    let Some(floor) = floor.filter(|floor| floor.ms() > 0.0) else {
        return "What bounds it cannot be told without the `bytes` and `operations` of a `[work]` table.".into();
    };
    let (arithmetic, memory) = (floor.arithmetic_ms / seen.ms, floor.memory_ms / seen.ms);
    let (ceiling, share) = if arithmetic > memory { ("arithmetic", arithmetic) } else { ("memory bandwidth", memory) };
    if share > FAR_BEYOND {
        return format!(
            "It is faster than the measured {ceiling} allows. So its work is less than stated, or the machine was busy while that was measured."
        );
    } else if share > 1.0 {
        return format!("It is bound by {ceiling}: it is as fast as the loop that measures this machine's ceiling.");
    } else if share >= NEAR {
        return format!("It is bound by {ceiling}, at {} of this machine's ceiling.", percent(share));
    }
    let busy = busy.filter(|busy| *busy < 0.75 * cpus as f64);
    if let Some(busy) = busy.filter(|busy| share * cpus as f64 / busy.max(1.0) >= NEAR) {
        return format!(
            "It is bound by the CPUs that it uses, {busy:.1} of {cpus}: it reaches {} of the whole machine's {ceiling}.",
            percent(share)
        );
    }
    let mut causes =
        Vec::from_iter(busy.map(|busy| format!("it keeps only {busy:.1} of {} busy", count(cpus as u64, "CPU"))));
    let balance = seen.observation.balance.filter(|balance| balance.threads > 1 && balance.waiting > LONG_WAIT);
    causes.extend(balance.map(|balance| format!("its threads wait for {} of the call", percent(balance.waiting))));
    if let Some(Loop { mix, .. }) = seen.hot_loop() {
        let (operations, accesses) = (mix.fmas + mix.arithmetic, mix.loads + mix.stores + mix.spills + mix.reloads);
        if operations > 0 && mix.vector_bits == 0 {
            causes.push("its hot loop works on single values".into());
        } else if operations > 0 && accesses > operations {
            causes.push(format!(
                "its hot loop loads or stores {:.1} times for each operation",
                accesses as f64 / operations as f64
            ));
        }
    }
    let reached = match work.operations {
        Some(_) => {
            format!("{} of the peak arithmetic and {} of the memory bandwidth", percent(arithmetic), percent(memory))
        }
        None => format!("{} of the memory bandwidth", percent(memory)),
    };
    let causes = if causes.is_empty() { String::new() } else { format!(" That may be because {}.", listed(&causes)) };
    format!("It reaches only {reached}.{causes}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::measure::observe::{Mix, QUEUED_MS};
    use crate::engine::report::observed::tests::observation;

    #[test]
    fn the_bound_follows_the_nearer_ceiling_the_cpus_and_the_loop() {
        let said = |[arithmetic_ms, memory_ms]: [f64; 2], busy: f64| {
            let observation = &observation(busy, Mix { arithmetic: 2, ..Mix::default() });
            let work = Work { bytes: Some(1.0), operations: Some(1.0) };
            bound(Seen { ms: 10.0, observation }, Some(Floor { arithmetic_ms, memory_ms }), work, 4)
        };
        assert_eq!(said([8.0, 2.0], 4.0), "It is bound by arithmetic, at 80% of this machine's ceiling.");
        assert!(said([2.0, 9.0], 4.0).starts_with("It is bound by memory bandwidth, at 90%"));
        assert!(said([2.0, 1.0], 1.0).starts_with("It is bound by the CPUs that it uses, 1.0 of 4"));
        assert!(
            said([2.0, 1.0], 4.0)
                .ends_with("10% of the memory bandwidth. That may be because its hot loop works on single values.")
        );
    }

    #[test]
    fn a_busy_machine_is_blamed_only_for_a_median_that_it_held_up() {
        let mut observation = observation(1.0, Mix::default());
        observation.counters.push((QUEUED_MS.into(), Ok(3.0)));
        let floor = Floor { arithmetic_ms: 1.0, memory_ms: 1.0 };
        let said = bound(Seen { ms: 1.0, observation: &observation }, Some(floor), Work::default(), 1);
        assert!(said.contains("wait for a CPU 75% of the time"), "{said}");
        observation.wall_ms = 4.0;
        let said = bound(Seen { ms: 1.0, observation: &observation }, Some(floor), Work::default(), 1);
        assert!(said.starts_with("It is bound by memory") && said.contains("The machine was busy"), "{said}");
    }
}
