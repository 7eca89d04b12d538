//! Picking the fewest configurations that are within noise of the best at every tuned size.

use super::TableRun;
use crate::base::config::Config;
use crate::engine::journal::{DEFAULT, TrialId};
use crate::engine::stats::Ratio;
use crate::engine::tuner::session::Stop;
use crate::engine::tuner::{race, screen};

/// This many leaders of each size are tried at the others, and race at their own.
const LEADERS: usize = 3;
/// This many configurations that do well at many sizes race at all of them.
const ALL_ROUNDERS: usize = 12;
/// The share of the time for searching and racing by which the leaders have been tried at the other sizes.
const TRYING_SHARE: f64 = 0.82;
/// A configuration is within noise of the best unless a race shows that it takes this many times as long...
const NOISE: f64 = 1.03;
/// ...or unless the race's estimate is above this.
const MAX_LOSS: f64 = 1.10;
/// Any larger loss counts as this one, and so does a missing time.
const HOPELESS: f64 = 1.5;

impl TableRun<'_, '_> {
    /// The working configurations of a size that the table may hold, from the most promising.
    pub(super) fn leaders(&self, at: usize) -> impl Iterator<Item = &Config> {
        let progress = self.progress(at);
        let ranked = progress.ranking().into_iter().map(|trial| &progress.trials[trial].config);
        ranked.filter(move |config| self.allows(config, self.key(at)))
    }

    /// The screened time of `config` over that of the size's leader, if it has one.
    pub(super) fn screened_loss(&self, at: usize, config: &Config) -> Option<f64> {
        let progress = self.progress(at);
        let score = |config: &Config| progress.score(progress.find(config)?);
        Some(score(config)? / score(self.leaders(at).next()?)?)
    }

    /// Screens at one size each of the `configs` that is allowed there, until `end`.
    pub(super) fn try_at(&mut self, at: usize, configs: &[Config], end: f64) -> Result<(), Stop> {
        let allowed: Vec<_> = configs.iter().filter(|config| self.allows(config, self.key(at))).collect();
        let limit = self.search_end(1.0);
        self.session.turn_to(self.tuned[at].problem);
        self.session.at_the_latest(limit, |session| {
            let mut in_time = allowed.into_iter();
            in_time.try_for_each(
                |config| if session.now() < end { screen::ensure(session, config).map(drop) } else { Ok(()) },
            )
        })
    }

    /// At each size, races its own leaders and the all-rounders.
    pub(super) fn race(&mut self) -> Result<(), Stop> {
        self.spread_failures()?;
        self.share_time(&self.unsettled(), self.search_end(TRYING_SHARE), |run, at, end| {
            let mut others = Vec::new();
            for other in 0..run.tuned.len() {
                let remoteness = |rank: usize| rank as f64 + run.key(other).distance(run.key(at)) / 2.0;
                others.extend(
                    run.leaders(other)
                        .take(LEADERS)
                        .enumerate()
                        .map(|(rank, config)| (remoteness(rank), config.clone())),
                );
            }
            others.sort_by(|a, b| a.0.total_cmp(&b.0));
            run.try_at(at, &others.into_iter().map(|(_, config)| config).collect::<Vec<_>>(), end)
        })?;
        self.spread_failures()?;

        let (all_rounders, limit) = (self.all_rounders(), self.proving_end());
        self.share_time(&self.unsettled(), self.search_end(1.0), |run, at, end| {
            let own: Vec<Config> = run.leaders(at).take(LEADERS).cloned().collect();
            run.try_at(at, &all_rounders, (run.session.now() + end) / 2.0)?;
            let is_close = |config: &&Config| run.screened_loss(at, config).is_some_and(|loss| loss < HOPELESS);
            let entrants = own.iter().take(1).chain(&run.tuned[at].task.incumbent).chain(&all_rounders).chain(&own);
            let mut field = Vec::new();
            for trial in entrants.filter(is_close).filter_map(|config| run.progress(at).find(config)) {
                field.extend((trial != DEFAULT && !field.contains(&trial)).then_some(trial));
            }
            let costs = run.tuned[at].costs;
            field.truncate(race::room(run.session, costs, end));
            run.session.at_the_latest(limit, |session| race::among(session, field, MAX_LOSS, costs, end))
        })
    }

    /// The leaders that together lose least over all sizes. Each is the best addition to those before it.
    fn all_rounders(&self) -> Vec<Config> {
        let sizes = 0..self.tuned.len();
        let losses = |config: &Config| -> Vec<f64> {
            sizes.clone().map(|at| self.screened_loss(at, config).unwrap_or(HOPELESS).min(HOPELESS).ln()).collect()
        };
        let mut candidates: Vec<_> =
            self.candidates(2 * LEADERS).into_iter().map(|config| (losses(config), config)).collect();
        let (mut least, mut chosen) = (vec![HOPELESS.ln(); self.tuned.len()], Vec::new());
        while chosen.len() < ALL_ROUNDERS {
            // Its own losses count a little too, so that second choices get into the race, since a screen is noisy.
            let total =
                |own: &[f64]| own.iter().zip(&least).map(|(own, least)| own.min(*least) + 0.1 * own).sum::<f64>();
            let Some(best) =
                (0..candidates.len()).min_by(|&a, &b| total(&candidates[a].0).total_cmp(&total(&candidates[b].0)))
            else {
                break;
            };
            let (own, config) = candidates.swap_remove(best);
            least.iter_mut().zip(own).for_each(|(least, own)| *least = least.min(own));
            chosen.push(config.clone());
        }
        chosen
    }

    /// The first `count` leaders of every size, each once.
    fn candidates(&self, count: usize) -> Vec<&Config> {
        let mut seen = std::collections::HashSet::new();
        (0..self.tuned.len())
            .flat_map(|at| self.leaders(at).take(count))
            .filter(|config| seen.insert(*config))
            .collect()
    }

    /// The trial that production uses for a size today.
    pub(super) fn incumbent(&self, at: usize) -> TrialId {
        let progress = self.progress(at);
        let trial = self.tuned[at].task.incumbent.as_ref().and_then(|config| progress.find(config));
        trial.filter(|&trial| progress.score(trial).is_some()).unwrap_or(DEFAULT)
    }

    /// The time of `config` over the best's at a size, from their race. Without one, the screen must do.
    fn loss(&self, at: usize, best: TrialId, config: &Config) -> Option<Ratio> {
        let progress = self.progress(at);
        let trial = progress.find(config).filter(|_| self.allows(config, self.key(at)))?;
        let screened = progress.score(trial)? / progress.score(best)?;
        let unraced = Ratio { value: screened, low: screened, high: screened };
        Some(if trial == best { Ratio::ONE } else { progress.raced_speedup(best, trial).unwrap_or(unraced) })
    }

    /// The configuration to confirm at each size.
    pub(super) fn picks(&self) -> Vec<Config> {
        let sizes = 0..self.tuned.len();
        let incumbents: Vec<&Config> =
            sizes.clone().map(|at| &self.progress(at).trials[self.incumbent(at)].config).collect();
        let mut candidates = self.candidates(ALL_ROUNDERS + LEADERS);
        candidates.extend(&incumbents);
        let row = |at: usize| {
            let progress = self.progress(at);
            let leader = self.leaders(at).next().and_then(|config| progress.find(config)).unwrap_or(DEFAULT);
            let best = if progress.raced_speedup(leader, DEFAULT).is_some_and(|lead| lead.value < 1.0) {
                DEFAULT
            } else {
                leader
            };
            let mut losses: Vec<_> = candidates.iter().map(|config| self.loss(at, best, config)).collect();
            // An incumbent stays unless it is beaten, so then nothing else is of use here.
            let own = candidates.iter().position(|config| *config == incumbents[at]).unwrap_or_default();
            let stays = losses[own].is_some_and(|loss| is_within_noise(loss) && !loss.is_win());
            let mut is_good: Vec<bool> =
                losses.iter().map(|loss| !stays && loss.is_some_and(is_within_noise)).collect();
            is_good[own] |= !is_good.contains(&true);
            let logs = losses.drain(..).map(|loss| loss.map_or(HOPELESS, |loss| loss.value.min(HOPELESS)).ln());
            (is_good, logs.collect())
        };
        let (is_good, losses): (Vec<Vec<bool>>, Vec<Vec<f64>>) = sizes.clone().map(row).unzip();
        let chosen = cover(&is_good, &losses);
        // A pick serves the sizes around its own, so its losses at the neighbours count too.
        let pick = |at: usize| {
            let weight = |other: usize| (-2.0 * self.key(other).distance(self.key(at))).exp();
            let around =
                |candidate: &&usize| sizes.clone().map(|other| weight(other) * losses[other][**candidate]).sum::<f64>();
            let good = chosen.iter().filter(|&&candidate| is_good[at][candidate]);
            good.min_by(|a, b| around(a).total_cmp(&around(b)))
                .map_or(incumbents[at], |&candidate| candidates[candidate])
                .clone()
        };
        sizes.clone().map(pick).collect()
    }
}

fn is_within_noise(loss: Ratio) -> bool {
    loss.low <= NOISE && loss.value <= MAX_LOSS
}

/// A small set of columns that has a good one for each row. It is greedy: the column that is good for the most rows
/// still lacking one comes next, and of several such the one with the least loss.
fn cover(is_good: &[Vec<bool>], losses: &[Vec<f64>]) -> Vec<usize> {
    let lacking = |chosen: &[usize]| -> Vec<usize> {
        (0..is_good.len()).filter(|&row| !chosen.iter().any(|&column| is_good[row][column])).collect()
    };
    let mut chosen = Vec::new();
    loop {
        let rows = lacking(&chosen);
        // The row with the fewest choices is served first, since one of them must be taken anyway.
        let Some(&hardest) = rows.iter().min_by_key(|&&row| is_good[row].iter().filter(|&&good| good).count()) else {
            break;
        };
        let merit = |column: &usize| {
            let served = rows.iter().filter(|&&row| is_good[row][*column]).count();
            served as f64 - losses.iter().map(|row| row[*column]).sum::<f64>() / losses.len() as f64
        };
        let columns = (0..is_good[hardest].len()).filter(|&column| is_good[hardest][column]);
        let Some(best) = columns.max_by(|a, b| merit(a).total_cmp(&merit(b))) else { break };
        chosen.push(best);
    }
    for place in (0..chosen.len()).rev() {
        let others = [&chosen[..place], &chosen[place + 1..]].concat();
        if lacking(&others).is_empty() {
            chosen = others;
        }
    }
    chosen
}

#[test]
fn two_halves_are_chosen_over_one_wide_middle_and_two_ends() {
    let columns = ["111000", "000111", "011110", "100000", "000001"];
    let is_good: Vec<Vec<bool>> = (0..6).map(|row| columns.map(|column| &column[row..=row] == "1").into()).collect();
    assert_eq!(cover(&is_good, &vec![vec![0.0; 5]; 6]), [0, 1]);
}
