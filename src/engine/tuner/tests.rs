use super::simulation::Behaviour::{self, Fails, Flaky, NeedsLeftovers, Takes, WrongElsewhere};
use super::simulation::{SimulatedExecutor, variant};
use super::*;
use crate::base::expression::Variables;
use crate::engine::journal::{Header, Verdict};
use crate::engine::measure::Status;
use crate::engine::objective::{Goal, Objective};
use crate::engine::space::SpaceFile;
use crate::runtime::cache::Entry;

/// A run whose default is variant 0.
struct Scenario {
    behaviours: Vec<Behaviour>,
    tasks: Vec<Task>,
    journal: Journal,
    stored: Vec<Entry>,
    crowded: f64,
    max_rounds: usize,
}

fn config(variant: usize) -> Config {
    Config::default().with("v", variant)
}

impl Scenario {
    fn new(behaviours: &[Behaviour], seed: u64) -> Self {
        Self::suite(behaviours, seed, &[1.0])
    }

    fn suite(behaviours: &[Behaviour], seed: u64, scales: &[f64]) -> Self {
        let file = SpaceFile::parse("test", &format!("[parameters]\nv = 'range({})'", behaviours.len())).unwrap();
        let space = file.resolve(&Variables::default()).unwrap();
        let task = |&work: &f64| {
            let info = ProblemInfo::new(format!("scale {work}"), Config::default().with("n", work), config(0), &space);
            let info = ProblemInfo { size: space.count(), ..info };
            Task { work, ..Task::new(info, space.clone()) }
        };
        let tasks: Vec<Task> = scales.iter().map(task).collect();
        let header =
            Header { seed, problems: tasks.iter().map(|task| task.info.clone()).collect(), ..Header::example() };
        Self {
            behaviours: behaviours.to_vec(),
            tasks,
            journal: Journal::in_memory(header),
            stored: Vec::new(),
            crowded: 0.0,
            max_rounds: usize::MAX,
        }
    }

    fn run(self, budget_s: u64) -> Self {
        self.run_until(budget_s, f64::INFINITY)
    }

    fn run_until(mut self, budget_s: u64, interrupt_at_s: f64) -> Self {
        let mut executor = SimulatedExecutor::new(&self.behaviours, self.history().header.seed);
        (executor.scales, executor.interrupt_at_s) =
            (self.tasks.iter().map(|task| task.work).collect(), interrupt_at_s);
        executor.crowd(self.crowded);
        let tuner = TuningLoop {
            executor: &mut executor,
            journal: &mut self.journal,
            observer: &mut (),
            store: &mut self.stored,
            max_rounds: self.max_rounds,
            range: None,
        };
        tuner.run(&[], &self.tasks, Duration::from_secs(budget_s), &[]).unwrap();
        assert!(self.history().spent_s <= budget_s as f64, "the deadline was missed");
        self
    }

    fn history(&self) -> &History {
        self.journal.history()
    }

    fn result(&self) -> (Verdict, Option<usize>) {
        (self.history().problems[0].verdict(), self.stored.last().map(|entry| variant(&entry.config)))
    }

    fn status_of(&self, variant: usize) -> Option<Status> {
        let progress = &self.history().problems[0];
        progress.trials[progress.find(&config(variant)).unwrap()].failure.as_ref().map(|failure| failure.status)
    }
}

/// Unoptimised code is ten times slower.
const SEEDS: u64 = if cfg!(debug_assertions) { 250 } else { 1000 };
/// The target is 93%. Over 250 seeds, a true 95% has a standard error of 1.4 points.
const MIN_COVERAGE: f64 = if cfg!(debug_assertions) { 0.91 } else { 0.93 };

/// Over many seeds, the shares of runs that store a winner, that store the truly fastest variant, and whose
/// interval covers the challenger's true speed-up.
fn rates(speedup: f64, crowded: f64, max_rounds: usize) -> [f64; 3] {
    let mut counts = [0.0; 3];
    for seed in 0..SEEDS {
        let fastest = 1 + seed as usize % 19;
        let truth = |variant: usize| if variant == fastest { speedup } else { 1.0 };
        let behaviours: Vec<_> = (0..20).map(|variant| Takes(10.0 / truth(variant))).collect();
        let run = Scenario { crowded, max_rounds, ..Scenario::new(&behaviours, seed) }.run(30);
        let progress = &run.history().problems[0];
        let challenger = progress.plan.unwrap().challenger.unwrap();
        let interval = progress.confirmed_speedup(challenger, DEFAULT).unwrap();
        let covered = (interval.low..=interval.high).contains(&truth(variant(&progress.trials[challenger].config)));
        let facts =
            [run.result() != (Verdict::Tie, Some(0)), run.result() == (Verdict::Faster, Some(fastest)), covered];
        counts.iter_mut().zip(facts).for_each(|(count, fact)| *count += f64::from(fact) / SEEDS as f64);
    }
    println!(
        "true speed-up {speedup}, {crowded} crowded: a winner {:.3}, the right one {:.3}, covered {:.3}",
        counts[0], counts[1], counts[2]
    );
    counts
}

#[test]
fn twenty_identical_variants_rarely_give_a_winner() {
    let [winners, _, covered] = rates(1.0, 0.0, usize::MAX);
    assert!(winners <= 0.05 && covered >= MIN_COVERAGE);
}

#[test]
fn intervals_stay_honest_under_the_tightest_cap_on_rounds() {
    let [winners, _, covered] = rates(1.0, 0.0, 1);
    assert!(winners <= 0.05 && covered >= MIN_COVERAGE);
}

#[test]
fn a_variant_that_is_five_percent_faster_is_found() {
    let [_, found, covered] = rates(1.05, 0.0, usize::MAX);
    assert!(found >= 0.9 && covered >= MIN_COVERAGE);
}

#[test]
fn a_tenth_less_work_is_found_when_a_neighbour_doubles_some_samples() {
    let [_, found, _] = rates(1.0 / 0.9, 0.15, usize::MAX);
    assert!(found >= 0.96);
}

#[test]
fn no_variant_ends_a_run_and_none_that_fails_is_stored() {
    let failing = [Status::BuildFailed, Status::Crashed, Status::TimedOut, Status::Wrong];
    let run = Scenario::new(&[&[Takes(10.0), Takes(8.0), WrongElsewhere][..], &failing.map(Fails)].concat(), 0).run(30);
    assert_eq!(run.result(), (Verdict::Faster, Some(1)));
    assert_eq!([3, 4, 5, 6].map(|variant| run.status_of(variant)), failing.map(Some));
    assert_eq!(run.status_of(2), Some(Status::Wrong));
}

#[test]
fn a_winner_that_crashes_while_being_confirmed_gives_way_to_the_next() {
    let run = Scenario::new(&[Takes(10.0), Takes(8.0), Flaky], 0).run(30);
    assert_eq!((run.result(), run.status_of(2)), ((Verdict::Faster, Some(1)), Some(Status::Crashed)));
}

#[test]
fn neither_a_challenger_nor_an_incumbent_wins_on_what_others_left_in_its_process() {
    for incumbent in [None, Some(config(2))] {
        let mut scenario = Scenario::new(&[Takes(10.0), Takes(8.0), NeedsLeftovers], 0);
        let mut header = scenario.history().header.clone();
        header.problems[0].handling.stateful = true;
        (scenario.journal, scenario.tasks[0].incumbent) = (Journal::in_memory(header), incumbent);
        let run = scenario.run(30);
        assert_eq!((run.result(), run.status_of(2)), ((Verdict::Faster, Some(1)), Some(Status::Wrong)));
    }
}

#[test]
fn a_failing_default_ends_the_run_at_once() {
    let run = Scenario::new(&[Fails(Status::Wrong), Takes(1.0)], 0).run(30);
    assert!(matches!(&run.history().ending, Some(Ending::Failed(why)) if why.contains("default configuration failed")));
    assert!(run.stored.is_empty() && run.history().spent_s < 1.0);
}

#[test]
fn an_incumbent_is_replaced_only_when_it_is_beaten() {
    for (incumbent, challenger, expected) in [
        (Takes(8.0), 8.0, (Verdict::Faster, Some(1))),
        (Takes(10.0), 10.0, (Verdict::Tie, Some(1))),
        (Takes(8.0), 7.0, (Verdict::Faster, Some(2))),
        (Takes(12.0), 10.0, (Verdict::Tie, Some(0))),
        (Fails(Status::Wrong), 11.0, (Verdict::Tie, Some(0))),
    ] {
        let mut scenario = Scenario::new(&[Takes(10.0), incumbent, Takes(challenger)], 1);
        scenario.tasks[0].incumbent = Some(config(1));
        assert_eq!(scenario.run(30).result(), expected);
    }
}

#[test]
fn the_run_uses_its_budget_unless_the_space_is_exhausted() {
    let spent = |variants: usize| Scenario::new(&vec![Takes(10.0); variants], 0).run(60).history().spent_s;
    assert!(spent(5000) > 54.0 && spent(2) < 30.0, "{} {}", spent(5000), spent(2));
}

#[test]
fn a_hopeless_variant_gets_one_sample() {
    let run = Scenario::new(&[Takes(10.0), Takes(200.0)], 0).run(30);
    assert_eq!(run.history().problems[0].trials[1].pairs.len(), 1);
}

#[test]
fn a_run_interrupted_at_any_stage_resumes_without_repeating_a_trial() {
    let behaviours = [&[Takes(10.0); 40][..], &[Takes(8.0), Fails(Status::Crashed)]].concat();
    let whole_s = Scenario::new(&behaviours, 0).run(60).history().spent_s;
    for share in [0.0001, 0.05, 0.2, 0.4, 0.6, 0.95] {
        let run = Scenario::new(&behaviours, 0).run_until(60, share * whole_s);
        assert_eq!((run.result(), &run.history().ending), ((Verdict::Unconfirmed, None), &Some(Ending::Interrupted)));
        let run = run.run(60);
        assert_eq!((run.result(), run.history().problems[0].trials.len()), ((Verdict::Faster, Some(40)), 42));
        let run = run.run(60);
        assert!(run.stored[0] == run.stored[1], "a finished run restores an entry that has gone");
    }
}

#[test]
fn too_small_a_budget_names_one_that_is_enough() {
    let slow = [Takes(1000.0), Takes(700.0)];
    let run = Scenario::new(&slow, 0).run(15);
    assert_eq!(run.result(), (Verdict::Unconfirmed, None));
    let enough = run.history().needed_budget_s.unwrap() as u64;
    assert_eq!(Scenario::new(&slow, 0).run(enough).result(), (Verdict::Faster, Some(1)));
    let resumed = run.run(enough);
    assert_eq!((resumed.result(), resumed.history().needed_budget_s), ((Verdict::Faster, Some(1)), None));
}

#[test]
fn a_suite_leaves_out_what_it_cannot_hold_and_confirms_the_rest() {
    let mut scenario = Scenario::suite(&[Takes(10.0); 500], 0, &[0.1, 1.0, 2.0, 5.0, 1000.0]);
    scenario.tasks[2].obstacle = Some("too large for memory".into());
    let run = scenario.run(30);
    let problems = &run.history().problems;
    assert_eq!(
        problems.iter().map(|problem| problem.outcome.is_some()).collect::<Vec<_>>(),
        [true, true, false, true, false]
    );
    assert_eq!(problems[2].left_out.as_deref(), Some("too large for memory"));
    assert!(
        problems[4].left_out.as_ref().unwrap().starts_with("the budget is too small") && problems[4].probe.is_none()
    );
}

#[test]
fn no_budget_gives_a_tie_with_nothing_but_the_default_tried() {
    let verdict =
        |budget_s| Scenario::new(&[Takes(1000.0), Takes(100.0), Takes(100.0)], budget_s).run(budget_s).result().0;
    let verdicts: Vec<_> = (1..80).map(verdict).collect();
    assert!(!verdicts.contains(&Verdict::Tie) && verdicts[59] == Verdict::Faster, "{verdicts:?}");
}

impl Store for Vec<Entry> {
    fn store(&mut self, entry: Entry) -> Result<Option<Config>> {
        self.push(entry);
        Ok(None)
    }
}

/// A run of `behaviours` with one goal and these requirements.
fn seeking(behaviours: &[Behaviour], seed: u64, goal: &str, require: &[&str]) -> Scenario {
    let mut scenario = Scenario::new(behaviours, seed);
    let require = require.iter().map(|&text| text.into()).collect();
    scenario.tasks[0].info.objective = Objective::new(&[], &[], vec![Goal::new(goal, false)], require);
    let problems = vec![scenario.tasks[0].info.clone()];
    Scenario { journal: Journal::in_memory(Header { seed, problems, ..Header::example() }), ..scenario }
}

#[test]
fn a_noisy_objective_around_zero_keeps_the_guarantee_in_its_own_unit() {
    let (seeds, mut wins) = (SEEDS / 10, [0, 0]);
    for seed in 0..seeds {
        for (wins, ms) in wins.iter_mut().zip([10.0, 9.0]) {
            let run = seeking(&[Takes(10.0), Takes(10.0), Takes(ms), Takes(10.0)], seed, "time - 10", &[]).run(10);
            let progress = &run.history().problems[0];
            *wins += u64::from(run.result().0 == Verdict::Faster);
            let gain = progress.gain(progress.outcome.unwrap().speedup).unwrap().value;
            assert!(!progress.has_ratios() && (gain - (10.0 - ms)).abs() < 0.4, "{seed}: {gain}");
        }
    }
    println!("Of {seeds} runs, {} named a winner among equals, and {} found a gain of a tenth", wins[0], wins[1]);
    assert!(wins[0] <= seeds / 10 && wins[1] == seeds, "{wins:?}");
}

#[test]
fn the_search_goes_on_and_the_verdict_is_reached_when_all_that_is_feasible_is_far_slower() {
    let behaviours = [4.0, 400.0, 300.0, 200.0, 250.0].map(Takes);
    assert_eq!(seeking(&behaviours, 0, "time", &["time > 50"]).run(20).result(), (Verdict::Feasible, Some(3)));
}
