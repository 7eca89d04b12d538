use std::time::Duration;

use super::*;
use crate::base::expression::Variables;
use crate::base::range::Axis;
use crate::engine::journal::{Ending, Header, Journal};
use crate::engine::measure::Status;
use crate::engine::space::SpaceFile;
use crate::engine::tuner::TuningLoop;
use crate::engine::tuner::simulation::Behaviour::{self, Fails, Takes};
use crate::engine::tuner::simulation::{SimulatedExecutor, variant};
use crate::runtime::cache::serving;

/// What each of the variants does at the given sizes. Variant 0 is the default.
type Kernel = fn(&[i64]) -> Vec<Behaviour>;

struct Scenario {
    kernel: Kernel,
    constraints: Vec<String>,
    range: Range,
}

impl Problems for Scenario {
    fn allows(&self, key: &Config) -> bool {
        self.entry(&Config::from([("v", 0)])).allows(key, &Allowance::current(None))
    }

    fn task(&self, key: &Config) -> Result<Task> {
        let variants = (self.kernel)(&self.sizes(key)).len();
        let text = format!("constraints = {:?}\n[parameters]\nv = 'range({variants})'", self.constraints);
        let space = SpaceFile::parse("test", &text)?.resolve(&Variables::default().with_all(key))?;
        let mut info = ProblemInfo::new(key.title(), key.clone(), Config::from([("v", 0)]), &space);
        info.handling.constraints.clone_from(&self.constraints);
        Ok(Task::new(info, space))
    }
}

impl Scenario {
    /// It has the sizes `n` and, in two dimensions, `m`.
    fn new(kernel: Kernel, dimensions: usize, high: i64) -> Self {
        let axes = ["n", "m"].into_iter().take(dimensions).map(|name| Axis { name: name.into(), low: 16, high });
        Self { kernel, constraints: Vec::new(), range: Range(axes.collect()) }
    }

    fn entry(&self, config: &Config) -> Entry {
        Entry { config: config.clone(), constraints: self.constraints.clone(), ..Entry::default() }
    }

    fn sizes(&self, key: &Config) -> Vec<i64> {
        self.range.0.iter().map(|axis| axis.of(key).unwrap()).collect()
    }

    fn first(&self) -> Task {
        self.task(&self.range.start(&Config::default(), &|key| self.allows(key)).unwrap()).unwrap()
    }

    fn journal(&self, seed: u64) -> Journal {
        Journal::in_memory(Header {
            seed,
            range: self.range.clone(),
            problems: vec![self.first().info],
            ..Header::example()
        })
    }

    fn resume(&self, journal: &mut Journal, budget_s: u64, interrupt_at_s: f64) {
        let mut executor = SimulatedExecutor::new(&[], journal.history().header.seed);
        let (kernel, axes) = (self.kernel, self.range.0.clone());
        executor.by_size =
            Some(Box::new(move |key| kernel(&axes.iter().map(|axis| axis.of(key).unwrap()).collect::<Vec<_>>())));
        executor.interrupt_at_s = interrupt_at_s;
        let tuner = TuningLoop {
            executor: &mut executor,
            journal,
            observer: &mut (),
            store: &mut (),
            max_rounds: usize::MAX,
            range: Some(self),
        };
        tuner.run(&[], &[self.first()], Duration::from_secs(budget_s), &[]).unwrap();
        assert!(journal.history().spent_s <= budget_s as f64, "the deadline was missed");
    }

    fn run(&self, seed: u64, budget_s: u64) -> Journal {
        let mut journal = self.journal(seed);
        self.resume(&mut journal, budget_s, f64::INFINITY);
        assert_eq!(journal.history().ending, Some(Ending::Done));
        journal
    }

    /// The variant that the table gives these sizes.
    fn choice(&self, journal: &Journal, sizes: &[i64]) -> Option<usize> {
        let key = self.range.names().into_iter().zip(sizes.iter().copied()).collect();
        let entries = [Vec::from_iter(journal.history().problems[0].table.as_ref().unwrap())];
        serving(&entries, &key, &Allowance::current(None)).map(|entry| variant(&entry.config))
    }
}

/// Variants 1 and 2 are equal and the best below 200, and variant 3 is the best from there on.
fn crossing(sizes: &[i64]) -> Vec<Behaviour> {
    let (small, large) = if sizes[0] < 200 { (2.0, 3.0) } else { (3.0, 2.0) };
    [4.0, small, small, large, 3.5, 3.5].map(Takes).into()
}

#[test]
fn sizes_gather_where_the_winner_changes_and_equal_variants_share_a_row() {
    let scenario = Scenario::new(crossing, 1, 4096);
    let mut two_rows = 0;
    for seed in 0..8 {
        let journal = scenario.run(seed, 120);
        let choices = [16, 100, 180, 220, 1000, 4096, 4097].map(|n| scenario.choice(&journal, &[n]));
        assert!(
            matches!(choices, [Some(1 | 2), Some(1 | 2), Some(1 | 2), Some(3), Some(3), Some(3), None]),
            "{choices:?}"
        );
        let table = &journal.history().tables()[0];
        assert!(
            table.held_out.len() == 10
                && table.held_out.iter().all(|size| table.entries.iter().all(|entry| entry.problem != size.info.key))
        );
        assert!((1.9..2.1).contains(&table.gain().unwrap().value) && table.typical_loss().unwrap().value < 1.06);
        two_rows += usize::from(table.rules.len() == 2);
    }
    assert!(two_rows >= 7, "{two_rows}");
}

#[test]
fn the_loss_that_is_reported_is_the_true_one() {
    // Variant 2 is far the best on the sizes that are held out, and on no other.
    let kernel: Kernel = |sizes| {
        let range = Range(vec![Axis { name: "n".into(), low: 16, high: 4096 }]);
        let is_held_out = range.scattered().take(10).any(|position| position[0].exp2().round() as i64 == sizes[0]);
        [4.0, 3.0, if is_held_out { 2.0 } else { 3.6 }].map(Takes).into()
    };
    let journal = Scenario::new(kernel, 1, 4096).run(0, 120);
    let table = &journal.history().tables()[0];
    let typical = table.typical_loss().unwrap();
    assert!(table.configs == [&Config::from([("v", 1)])] && (1.45..1.55).contains(&typical.value), "{typical:?}");
    assert!((1.45..1.65).contains(&table.worst().unwrap().loss.value));
}

#[test]
fn a_variant_that_fails_only_on_awkward_sizes_is_in_no_table() {
    let kernel: Kernel = |sizes| {
        let fastest = if sizes[0] == 2049 { Fails(Status::Wrong) } else { Takes(1.0) };
        let second = if sizes[0] == 4093 { Fails(Status::TimedOut) } else { Takes(1.5) };
        vec![Takes(4.0), fastest, second, Takes(2.0)]
    };
    let journal = Scenario::new(kernel, 1, 4096).run(0, 120);
    let table = &journal.history().tables()[0];
    assert!(table.configs == [&Config::from([("v", 3)])] && table.worst().unwrap().loss.value < 1.1);
}

#[test]
fn a_variant_that_fails_on_a_held_out_size_is_taken_out_again() {
    let kernel: Kernel =
        |sizes| vec![Takes(4.0), if sizes[0] == 493 { Fails(Status::Crashed) } else { Takes(1.0) }, Takes(2.0)];
    let journal = Scenario::new(kernel, 1, 4096).run(0, 120);
    let (history, second) = (journal.history(), Config::from([("v", 2)]));
    assert!(history.header.problems.iter().any(|info| info.title == "n=493 (held out)"));
    assert!(history.tables()[0].configs == [&second] && history.tables()[0].held_out.len() == 10);
}

#[test]
fn no_size_gets_a_variant_that_breaks_a_constraint_there() {
    let constraints = vec!["n % 2 == 0".into(), "v != 1 or n % 8 == 0".into()];
    let scenario = Scenario { constraints, ..Scenario::new(|_| [4.0, 1.0, 6.0].map(Takes).into(), 1, 1000) };
    let journal = scenario.run(0, 120);
    assert_eq!([200, 201].map(|n| scenario.choice(&journal, &[n])), [Some(1), None]);
    assert_ne!(scenario.choice(&journal, &[202]), Some(1));
}

#[test]
fn two_dimensions_are_divided_too() {
    let kernel: Kernel =
        |sizes| if sizes[0] > 2 * sizes[1] { [4.0, 2.0, 3.0] } else { [4.0, 3.0, 2.0] }.map(Takes).into();
    let scenario = Scenario::new(kernel, 2, 1024);
    let journal = scenario.run(0, 240);
    let choices = [[1024, 16], [500, 40], [16, 1024], [100, 200], [1024, 1024], [16, 16]]
        .map(|sizes| scenario.choice(&journal, &sizes));
    assert_eq!(choices, [1, 1, 2, 2, 2, 2].map(Some));
}

#[test]
fn a_small_budget_names_the_sizes_that_it_leaves_out_and_a_larger_one_adds_them() {
    let kernel: Kernel = |sizes| [2.0, 1.0].map(|factor| Takes(factor * (sizes[0] as f64 / 100.0).powi(2))).into();
    let scenario = Scenario::new(kernel, 1, 4096);
    let mut journal = scenario.run(0, 80);
    let history = journal.history();
    let left_out: Vec<_> =
        history.problems().filter(|(_, progress)| progress.left_out.is_some()).map(|(info, _)| &info.title).collect();
    assert!(left_out.contains(&&"n=4096".into()), "{left_out:?}");
    assert_eq!(
        history.notes,
        ["this run tried only n from 16 to 1351, since the budget is too small for larger sizes"]
    );
    assert!(history.needed_budget_s > Some(80.0));
    assert_eq!([1351, 1352].map(|n| scenario.choice(&journal, &[n])), [Some(1), None]);
    let entries = history.problems[0].table.clone();
    scenario.resume(&mut journal, 80, f64::INFINITY);
    assert_eq!(journal.history().problems[0].table, entries);
    scenario.resume(&mut journal, 3000, f64::INFINITY);
    assert_eq!(scenario.choice(&journal, &[4096]), Some(1));
}

#[test]
fn an_interrupted_run_ends_in_the_same_table() {
    let scenario = Scenario::new(crossing, 1, 4096);
    let whole_s = scenario.run(1, 120).history().spent_s;
    for tenths in 1..10 {
        let mut journal = scenario.journal(1);
        scenario.resume(&mut journal, 120, whole_s * f64::from(tenths) / 10.0);
        assert_eq!(journal.history().ending, Some(Ending::Interrupted));
        scenario.resume(&mut journal, 120, f64::INFINITY);
        let choices = [16, 150, 260, 4096].map(|n| scenario.choice(&journal, &[n]));
        assert!(matches!(choices, [Some(1 | 2), Some(1 | 2), Some(3), Some(3)]), "{tenths}: {choices:?}");
        assert_eq!(journal.history().tables()[0].held_out.len(), 10);
    }
}
