//! Storing a verdict, though another run may have stored one for the same problem since this one began.

use super::budget::Costs;
use super::sitting::{Sitting, Stop};
use super::{confirm, entry, screen};
use crate::cache::Entry;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::journal::Outcome;

/// Stores an entry, or else gives the configuration that has taken its place in the meantime.
pub(crate) type Store<'a> = dyn FnMut(Entry) -> Result<Option<Config>> + 'a;

/// What the other run stored is the incumbent now, so the confirmation is done again with it. Gives what is stored.
pub(super) fn run(
    sitting: &mut Sitting,
    mut outcome: Outcome,
    store: &mut Store,
    costs: Costs,
    end: f64,
) -> Result<Outcome, Stop> {
    let remedy = "The journal has the samples, so --resume with the same --out stores the verdict";
    let with_remedy = |error| Error::failed(format!("{error}. {remedy}"));
    while let Some(rival) = store(entry(sitting, outcome)).map_err(with_remedy)? {
        let title = &sitting.brief().title;
        sitting.note(format!("another run stored an entry for {title} meanwhile, which stays unless it is beaten"))?;
        let incumbent = screen::ensure(sitting, &sitting.brief().default.clone().overlaid(&rival))?;
        outcome = confirm::run(sitting, incumbent, costs, end)?;
    }
    Ok(outcome)
}
