//! What a report says of a table: which sizes get which configuration, and how it did on sizes that were held out.

use super::page::{Page, with_interval};
use super::problem::trial_name;
use super::{plot, times};
use crate::base::config::Config;
use crate::base::text::{count, markdown, time};
use crate::engine::journal::{HeldOut, History, TableResult, TrialId};
use crate::runtime::cache::Rule;

impl TableResult<'_> {
    pub(crate) fn title(&self) -> String {
        self.range.title(&self.fixed)
    }

    /// The number by which pages and plots call `config`, from 1.
    pub(crate) fn number(&self, config: &Config) -> usize {
        self.configs.iter().position(|known| *known == config).map_or(0, |place| place + 1)
    }

    /// The table's verdict, in a few sentences.
    pub(super) fn sentences(&self) -> Vec<String> {
        let configs = count(self.configs.len() as u64, "configuration");
        let mut sentences = vec![format!("This run stored a table of {configs}.")];
        let Some(worst) = self.worst() else {
            return [sentences, vec!["The table was not tested on any size that it was not tuned for.".into()]]
                .concat();
        };
        let (sizes, at) = (count(self.held_out.len() as u64, "other size"), self.sizes(&worst.info.key));
        let (faster, longer) = ("as fast as the default", "as long as the winner for that one size");
        sentences.push(format!("To test the table, the run then tuned {sizes} separately."));
        sentences.extend(match self.gain().zip(self.typical_loss()) {
            Some((gain, loss)) => [
                format!("On those sizes, the table is {}.", times(gain, faster)),
                format!("On a typical size, the table takes {}.", times(loss, longer)),
                format!("At worst, for {at}, it takes {}.", times(worst.loss, "as long")),
            ]
            .to_vec(),
            None => [
                format!("For {at}, the table is {}.", times(worst.gain, faster)),
                format!("It takes {}, which was its largest loss.", times(worst.loss, longer)),
            ]
            .to_vec(),
        });
        sentences
    }

    /// The sizes of `problem` that vary in the table.
    fn sizes(&self, problem: &Config) -> String {
        problem.only(|name| self.range.axis(name).is_some()).title()
    }

    /// The sizes of `rule`, and the constraints that they must meet.
    pub(super) fn condition(rule: &Rule) -> String {
        match &rule.condition.texts()[..] {
            [] => rule.sizes.to_string(),
            constraints => format!("{}, if {}", rule.sizes, constraints.join(" and ")),
        }
    }
}

impl Page {
    /// `number` tells the plots of several tables apart.
    pub(super) fn range(&mut self, history: &History, table: &TableResult, number: usize) {
        self.say(format!("## The table for {}", markdown(&table.title())));
        let row = |rule: &Rule| {
            let config = &rule.entry.config;
            [markdown(&TableResult::condition(rule)), table.number(config).to_string(), markdown(&config.title())]
        };
        self.table(["Sizes", "Number", "Configuration"], table.rules.iter().map(row));
        if table.rules.iter().any(|rule| !rule.condition.always_holds()) {
            self.say_once(
                "The first row that applies decides. A size to which none applies gets the caller's default.",
            );
        }
        self.say(format!(
            "The table was also verified on {}, such as primes and sizes that are one off a round one.",
            count(table.awkward_sizes as u64, "awkward size")
        ));
        self.plot(format!("winners-{number}.svg"), "The configuration for each size", plot::table::winners(table));
        self.plot(format!("speed-{number}.svg"), "Speed against size", plot::table::speed(history, table));
        if table.held_out.is_empty() {
            return;
        }
        self.say("### Sizes that were held out");
        self.say_once(
            "These sizes were picked after the table was stored. The run searched each one briefly. It then timed the table's \
             choice against the default and against the winner of that search. A longer search might find a better \
             configuration, and the table may lose more on a size that was not tested.",
        );
        let mut sizes: Vec<&HeldOut> = table.held_out.iter().collect();
        sizes.sort_by(|a, b| a.info.key.volume().total_cmp(&b.info.key.volume()));
        let row = |&HeldOut { info, progress, choice, best, loss, gain }: &HeldOut| {
            let name = |trial: TrialId| trial_name(info, progress, trial, markdown);
            let takes = progress.median_ms(choice).map(time).unwrap_or_default();
            let [gain, loss] = [gain, loss].map(|ratio| with_interval(Some(ratio)));
            [
                markdown(&table.sizes(&info.key)),
                name(choice),
                takes,
                gain,
                loss,
                name(best),
                progress.trials.len().to_string(),
            ]
        };
        let header = [
            "Size",
            "The table's choice",
            "Time",
            "Speed-up over the default",
            "Time divided by the winner's",
            "The winner",
            "Trials",
        ];
        self.table(header, sizes.into_iter().map(row));
    }
}
