//! The winner beside the default, as each was seen after the verdict.

use super::observed::{CPI, Seen, mix_in_words, pass_rows, passes, row, thread_rows, width};
use super::page::Page;
use super::problem::Section;
use crate::base::text::{count, joined, markdown, percent, time};
use crate::engine::journal::{DEFAULT, TrialId, Verdict};
use crate::engine::measure::observe::{HARDWARE, Mix};

/// The smallest ratio worth reporting, since a short profile cannot tell smaller ones from noise.
const CLEAR: f64 = 1.15;

impl Page {
    pub(super) fn why(&mut self, &Section { progress, heading, .. }: &Section) {
        let Some(outcome) = progress.outcome.filter(|outcome| outcome.verdict == Verdict::Faster) else { return };
        let seen = |trial: TrialId| {
            Some(Seen { ms: progress.median_ms(trial)?, observation: progress.observations.get(&trial)? })
        };
        let (Some(winner), Some(default)) = (seen(outcome.stored), seen(DEFAULT)) else { return };
        let differences = differences(winner, default);
        if differences.is_empty() {
            return;
        }
        self.say(format!("{heading} How the winner differs"));
        self.say_once("After the verdict, the run profiled the winner and the default briefly. That is less certain than the verdict.");
        self.say(joined(differences.iter().map(|difference| format!("- The winner {difference}.")), "\n"));
        let both = &[winner, default];
        let mut rows = Vec::from_iter(row("Time of a call", both, |seen| Some(time(seen.ms))));
        rows.extend(pass_rows(both).into_iter().chain(thread_rows(both)));
        rows.extend(
            [CPI, HARDWARE[2], HARDWARE[3]].iter().filter_map(|name| row(name, both, |seen| seen.counter(name).ok())),
        );
        rows.extend(row("Hot loop", both, |seen| seen.hot_loop().map(mix_in_words)));
        self.grid(["", "Winner", "Default"].map(String::from).into(), rows);
    }
}

/// Each is the end of a sentence about the winner.
fn differences(winner: Seen, default: Seen) -> Vec<String> {
    let mut found = Vec::new();
    let both = [winner, default];
    if let [Some(own), Some(other)] = both.map(|seen| seen.observation.busy_cpus())
        && own > CLEAR * other.max(1.0)
    {
        found.push(format!("keeps {own:.1} CPUs busy, not {other:.1}"));
    }
    if let [Some(own), Some(other)] = both.map(|seen| seen.observation.balance.filter(|balance| balance.threads > 1))
        && (1.0 - own.waiting) > CLEAR * (1.0 - other.waiting)
    {
        found.push(format!(
            "has its threads wait for {} of a call, not {}",
            percent(own.waiting),
            percent(other.waiting)
        ));
    }
    let times =
        passes(&both).into_iter().filter_map(|pass| Some((pass, winner.pass_ms(pass)?, default.pass_ms(pass)?)));
    let most = times.filter(|(_, own, other)| CLEAR * own < *other).max_by(|a, b| (a.2 - a.1).total_cmp(&(b.2 - b.1)));
    found.extend(most.map(|(pass, ..)| format!("gains most of its time in the {} pass", markdown(pass))));
    // With several passes, the two hot loops may do different jobs.
    if let ([Some(own), Some(other)], true) = (both.map(Seen::hot_loop), passes(&both).is_empty()) {
        found.extend(in_the_loop(&own.mix, &other.mix));
    }
    found
}

fn in_the_loop(own: &Mix, other: &Mix) -> Vec<String> {
    let [operations, others] = [own, other].map(|mix| mix.fmas + mix.arithmetic);
    let changes = [
        (own.vector_bits > other.vector_bits && others > 0)
            .then(|| format!("computes on {}, not {}", width(own.vector_bits), width(other.vector_bits))),
        (own.fmas > 0 && other.fmas == 0).then(|| "fuses its multiplications and additions".into()),
        (operations >= 2 * others && others > 0).then(|| {
            format!("does {} in each round of its hot loop, not {others}", count(operations as u64, "operation"))
        }),
        (own.spills == 0 && other.spills > 0).then(|| "spills nothing to the stack in its hot loop".into()),
    ];
    changes.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::super::observed::tests::observation;
    use super::*;

    #[test]
    fn only_clear_differences_are_named() {
        let scalar = Mix { arithmetic: 2, spills: 1, ..Mix::default() };
        let said = |busy: f64, mix: Mix| {
            let (winner, default) = (observation(busy, mix), observation(1.0, scalar.clone()));
            differences(Seen { ms: 1.0, observation: &winner }, Seen { ms: 2.0, observation: &default })
        };
        assert!(said(1.1, scalar.clone()).is_empty() && said(0.5, scalar.clone()).is_empty());
        let expected = [
            "keeps 1.9 CPUs busy, not 1.0",
            "computes on 256-bit vectors, not single values",
            "fuses its multiplications and additions",
            "does 8 operations in each round of its hot loop, not 2",
            "spills nothing to the stack in its hot loop",
        ];
        assert_eq!(said(1.9, Mix { fmas: 8, vector_bits: 256, ..Mix::default() }), expected);
    }

    #[test]
    fn using_fewer_cpus_is_no_reason_for_winning() {
        let [winner, default] = [0.5, 1.2].map(|busy| observation(busy, Mix::default()));
        let [winner, default] = [&winner, &default].map(|observation| Seen { ms: 1.0, observation });
        assert!(differences(winner, default).is_empty());
    }

    #[test]
    fn a_loop_that_a_few_samples_fell_in_explains_nothing() {
        let (winner, mut default) =
            (observation(1.0, Mix::default()), observation(1.0, Mix { spills: 9, ..Mix::default() }));
        default.hot.as_mut().unwrap().samples = 3;
        assert!(
            differences(Seen { ms: 1.0, observation: &winner }, Seen { ms: 2.0, observation: &default }).is_empty()
        );
    }
}
