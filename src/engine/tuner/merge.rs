//! A merge's first stage, in place of a search: the shards' leaders are screened again here, and of their other trials
//! only the scores are taken over. No time from another machine enters the journal.

use std::collections::HashSet;

use super::budget::Costs;
use super::session::{Session, Stop};
use super::{race, screen};
use crate::base::config::Config;
use crate::engine::journal::{DEFAULT, Event, History, Progress};

pub(super) fn gather(
    session: &mut Session,
    shards: &[History],
    costs: Costs,
    [screen_end, race_end]: [f64; 2],
) -> Result<(), Stop> {
    let problem = session.problem();
    let searches: Vec<_> = shards.iter().map(|shard| &shard.problems[problem]).collect();
    let leaders = leaders(&searches);
    session.at_the_latest(race_end, |session| {
        for (place, config) in leaders.iter().take(race::MAX_ENTRANTS).enumerate() {
            if place > 0 && session.now() + costs.trial() > screen_end {
                break;
            }
            screen::ensure(session, config)?;
        }
        Ok(())
    })?;
    if leaders.first().is_some_and(|best| session.progress().find(best).is_none()) {
        return Err(Stop::OutOfTime);
    }
    let mut known: HashSet<Config> = session.progress().trials.iter().map(|trial| trial.config.clone()).collect();
    for (shard, search) in shards.iter().zip(searches) {
        let shard = shard.header.shard();
        for (id, trial) in search.trials.iter().enumerate().filter(|(_, trial)| known.insert(trial.config.clone())) {
            let (config, failure) = (trial.config.clone(), trial.failure.clone());
            let (trial, relative_time) = (session.progress().trials.len(), search.score(id));
            session.record(Event::Borrowed { trial, shard, config, relative_time, failure })?;
        }
    }
    Ok(())
}

/// Every shard's best, then every shard's second, and so on, as ranked by its own race. Within a rank, the largest
/// speed-up over that shard's default comes first. The members of a front count as seconds.
fn leaders<'a>(searches: &[&'a Progress]) -> Vec<&'a Config> {
    let mut ranked = Vec::new();
    for search in searches {
        let standing = |(rank, trial)| {
            let raced = search.raced_speedup(trial, DEFAULT).map(|speedup| speedup.value.recip());
            Some((rank, raced.or(search.score(trial))?, &search.trials[trial].config))
        };
        ranked.extend(search.front().into_iter().map(|(trial, _)| (1, trial)).filter_map(standing));
        ranked.extend(race::challengers(search, DEFAULT).take(race::MAX_ENTRANTS).enumerate().filter_map(standing));
    }
    ranked.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    ranked.into_iter().map(|(.., config)| config).collect()
}
