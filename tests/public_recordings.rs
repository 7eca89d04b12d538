//! Other tuners' recordings and spaces. They are read from `spaces` and `formats` in the folder that `DATA` names.

#[expect(dead_code, reason = "the command's tests use more of it")]
#[path = "cli/sandbox.rs"]
mod sandbox;

use std::path::PathBuf;
use std::process::Command;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use sandbox::{Sandbox, json};

/// Recordings of one kernel on several GPUs.
const SIBLINGS: [&[&str]; 2] =
    [&["conv_milo_a100", "conv_milo_a6000", "conv_milo_mi250x"], &["dedisp_a100", "dedisp_mi250x"]];

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("DATA").unwrap()).join(name)
}

/// A replay on all the recorded spaces.
fn replayed(flags: &str) -> serde_json::Value {
    let files = std::fs::read_dir(data("spaces")).unwrap().map(|entry| entry.unwrap().path());
    let tables: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|kind| kind == "csv")).collect();
    assert_eq!(tables.len(), 8);
    json(Sandbox::new().command(&format!("replay {flags}")).args(tables))
}

#[test]
#[ignore = "takes many minutes unless it is built with --release"]
fn eight_shards_of_fifty_evaluations_come_within_two_percent() {
    let fraction = &replayed("--shards 8 --evals 50 --seeds 20")["fraction_of_optimum"]["50"];
    assert!(fraction.as_f64().unwrap() >= 0.98, "{fraction}");
}

#[test]
#[ignore = "takes many minutes unless it is built with --release"]
fn auto_does_not_fall_short_of_its_targets() {
    let result = replayed("--evals 50,100,200 --seeds 20");
    for (evaluations, target) in [("50", 0.92), ("100", 0.975), ("200", 0.993)] {
        let [fraction, error] =
            ["fraction_of_optimum", "standard_error"].map(|name| result[name][evaluations].as_f64().unwrap());
        // A last bit that rounds another way changes every later proposal, so only a shortfall beyond chance fails.
        assert!(fraction + 2.0 * error >= target, "{fraction} after {evaluations} evaluations");
    }
}

/// The table of the recording `name`, after `change` has rearranged its times, which it gets in ascending order.
fn with_times(name: &str, change: impl FnOnce(&mut [&str])) -> String {
    let text = std::fs::read_to_string(data(&format!("spaces/{name}.csv"))).unwrap();
    let mut rows: Vec<_> = text.lines().filter_map(|line| line.strip_suffix(",ok")?.rsplit_once(',')).collect();
    rows.sort_by(|a, b| a.1.parse::<f64>().unwrap().total_cmp(&b.1.parse().unwrap()));
    let (configs, mut times): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    change(&mut times);
    let header_and_failures = text.lines().filter(|line| !line.ends_with(",ok")).map(|line| format!("{line}\n"));
    header_and_failures.chain(configs.iter().zip(times).map(|(config, time)| format!("{config},{time},ok\n"))).collect()
}

/// The mean fraction of the optimum after 10, 25 and 50 evaluations, on the recordings that have siblings. Each starts
/// from the tables that `source` makes of its siblings, anew for each seed.
fn from_siblings(label: &str, source: impl Fn(&str, &mut Xoshiro256PlusPlus) -> Option<String>) -> [f64; 3] {
    let (sandbox, seeds) = (Sandbox::new(), 0..100);
    let print = |name: &str, runs: &[[f64; 3]]| {
        let (count, column) = (runs.len() as f64, |at: usize| runs.iter().map(move |run| run[at]));
        let means = [0, 1, 2].map(|at| column(at).sum::<f64>() / count);
        let errors = [0, 1, 2]
            .map(|at| (column(at).map(|each| (each - means[at]).powi(2)).sum::<f64>() / count / (count - 1.0)).sqrt());
        println!("{label}, {name}: {means:.3?} ± {errors:.3?}");
        means
    };
    let (mut overall, mut rng) = (vec![[0.0; 3]; seeds.len()], Xoshiro256PlusPlus::seed_from_u64(0));
    for (name, family) in SIBLINGS.iter().flat_map(|family| family.iter().map(move |name| (name, family))) {
        let run = |seed| {
            let mut command = sandbox.command(&format!("replay --evals 10,25,50 --seeds 1 --seed {seed}"));
            for sibling in family.iter().filter(|sibling| *sibling != name) {
                if let Some(table) = source(sibling, &mut rng) {
                    std::fs::write(sandbox.path(sibling), table).unwrap();
                    command.args(["--start-from", sibling]);
                }
            }
            let result = json(command.arg(data(&format!("spaces/{name}.csv"))));
            ["10", "25", "50"].map(|count| result["fraction_of_optimum"][count].as_f64().unwrap())
        };
        let runs: Vec<_> = seeds.clone().map(run).collect();
        print(name, &runs);
        for (sums, run) in overall.iter_mut().zip(runs) {
            (0..3).for_each(|at| sums[at] += run[at] / SIBLINGS.concat().len() as f64);
        }
    }
    print("mean", &overall)
}

#[test]
#[ignore = "takes many minutes unless it is built with --release"]
fn siblings_halve_the_search_and_misleading_ones_cost_little() {
    let [.., cold] = from_siblings("cold", |_, _| None);
    let [_, warm, _] = from_siblings("siblings", |name, _| Some(with_times(name, |_| ())));
    let [.., shuffled] = from_siblings("shuffled", |name, rng| Some(with_times(name, |times| times.shuffle(rng))));
    let [.., reversed] = from_siblings("reversed", |name, _| Some(with_times(name, |times| times.reverse())));
    assert!(warm >= cold, "{warm} after 25 evaluations, and {cold} after 50 cold ones");
    assert!(shuffled.min(reversed) >= cold - 0.02, "{shuffled} and {reversed}, and {cold} cold");
}

#[test]
fn a_cache_and_its_t4_results_are_the_same_recording() {
    let [cache, t4] = ["cache", "t4"].map(|kind| {
        let file = data(&format!("formats/convolution_a6000.{kind}.json.gz"));
        json(Sandbox::new().command("replay --strategy random --evals 1,9999").arg(file))["fraction_of_optimum"].take()
    });
    assert!(cache == t4 && cache["1"].as_f64() < Some(0.9) && cache["9999"] == 1.0, "{cache} and {t4}");
}

#[test]
fn t1_spaces_have_the_sizes_that_kernel_tuner_finds() {
    for (name, cartesian, valid) in [
        ("BAT__hotspot-CAFF", 22_200_000, 349_853),
        ("gemm_milo", 663_552, 116_928),
        ("convolution_milo", 10_240, 4_362),
    ] {
        let space = json(Sandbox::new().command("space").arg(data(&format!("formats/t1/{name}.json"))));
        assert_eq!([&space["cartesian"], &space["valid"]], [cartesian, valid], "{name}");
    }
}

/// Needs `check-jsonschema` on the path.
#[test]
fn t4_results_follow_the_schema() {
    let sandbox = Sandbox::new();
    sandbox.json("gauss3d --shape 8x8x8 --budget 2s --out run");
    sandbox.json("report run --format t4");
    let mut check = Command::new("check-jsonschema");
    check.arg("--schemafile").args([data("formats/schemas/t4-results.json"), sandbox.path("run/t4.json")]);
    assert!(check.status().unwrap().success());
}
