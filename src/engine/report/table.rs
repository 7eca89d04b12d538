//! What a report says of a table: which sizes get which configuration, and how it did on sizes that were held out.

use super::page::{Page, with_interval};
use super::verdict::{changes, unverified};
use super::{interval, table_plots};
use crate::base::config::Config;
use crate::base::text::{code, count, markdown, time};
use crate::engine::journal::{DEFAULT, HeldOut, History, TableResult, TrialId};
use crate::engine::stats::Ratio;
use crate::runtime::cache::Rule;

impl TableResult<'_> {
    pub(crate) fn title(&self) -> String {
        self.range.title(&self.fixed)
    }

    /// The number by which pages and plots call `config`, from 1.
    pub(super) fn number(&self, config: &Config) -> usize {
        self.configs.iter().position(|known| *known == config).map_or(0, |place| place + 1)
    }

    /// The table's verdict, in a few sentences.
    pub(super) fn sentences(&self) -> String {
        self.figures() + &self.doubted.map(|(info, progress)| unverified(info, progress)).unwrap_or_default()
    }

    fn figures(&self) -> String {
        let opening = format!("This run stored a table of {}.", count(self.configs.len() as u64, "configuration"));
        let Some(worst) = self.worst() else {
            return opening + " It was not raced on any size that was not tuned, so its loss is unknown.";
        };
        let figure =
            |ratio: Ratio, what: &str| format!("{:.2} times {what} (95% interval {})", ratio.value, interval(ratio));
        let sizes = format!("{} that took no part in making it", count(self.held_out.len() as u64, "size"));
        let at_worst = |what: &str| format!("{}, at {}", figure(worst.loss, what), self.sizes(&worst.info.key));
        let best = "as long as the best that a brief search found";
        match self.typical_loss().zip(self.gain()) {
            Some((typical, gain)) => format!(
                "{opening} On {sizes}, it is {}. It typically takes {}. On the worst of them it takes {}.",
                figure(gain, "as fast as the default"),
                figure(typical, best),
                at_worst("as long")
            ),
            None => format!(
                "{opening} It was raced on only {sizes}, so its typical loss is unknown. It took up to {}.",
                at_worst(best)
            ),
        }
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
            [markdown(&TableResult::condition(rule)), table.number(config).to_string(), code(&config.title())]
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
        self.plot(format!("winners-{number}.svg"), "The configuration for each size", table_plots::winners(table));
        self.plot(format!("speed-{number}.svg"), "Speed against size", table_plots::speed(history, table));
        if table.held_out.is_empty() {
            return;
        }
        self.say("### Sizes that were held out");
        self.say_once(
            "These sizes were picked after the table was stored. Each was searched briefly, and then the table's choice met \
             the default and the search's winner in fresh samples. A longer search might find a better one, and a size that was not raced may lose more. But the worst of \
             several noisy losses tends to look worse than it is.",
        );
        let mut sizes: Vec<&HeldOut> = table.held_out.iter().collect();
        sizes.sort_by(|a, b| a.info.key.volume().total_cmp(&b.info.key.volume()));
        let row = |&HeldOut { info, progress, choice, best, loss, gain }: &HeldOut| {
            let name = |trial: TrialId| match (trial, table.number(&progress.trials[trial].config)) {
                (DEFAULT, 0) => "the default".into(),
                (_, 0) => markdown(&changes(info, &progress.trials[trial].config)),
                (_, number) => number.to_string(),
            };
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
        let header =
            ["Size", "Choice", "Time", "Speed-up over the default", "Time over the best's", "The best", "Trials"];
        self.table(header, sizes.into_iter().map(row));
    }
}
