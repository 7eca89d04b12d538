//! What a choice from a table costs: `cargo bench --bench table_choice [-- C_LIBRARY]`.
//!
//! Given the path of the shared C library, it also times `autotune_table_choose` on the same tables.

use std::ffi::{CString, c_char, c_void};
use std::hint::black_box;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::Instant;

use autotune::{Config, Lookup, Tuner};
use libloading::Library;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

const TARGET_NS: f64 = 50.0;
/// There are too many choices in a round for the branch predictor to learn them.
const CHOICES: usize = 100_000;
const ROUNDS: usize = 21;
const NAMES: [&str; 3] = ["n", "m", "k"];
const RANGE: [usize; 2] = [16, 1024];

struct Case {
    title: &'static str,
    axes: usize,
    /// The tuned sizes, and the tile of each.
    members: Vec<(Vec<usize>, usize)>,
    constraints: &'static [&'static str],
    is_range: bool,
}

impl Case {
    fn entries(&self, template: &Value) -> Value {
        let names = &NAMES[..self.axes];
        let range: Vec<_> = names.iter().map(|name| json!({"name": name, "low": RANGE[0], "high": RANGE[1]})).collect();
        let entry = |(sizes, tile): &(Vec<usize>, usize)| {
            let mut entry = template.clone();
            entry["problem"] = names.iter().copied().zip(sizes.iter().copied()).collect();
            (entry["config"], entry["constraints"]) = (json!({"tile": tile, "unroll": 4}), json!(self.constraints));
            entry["range"] = if self.is_range { json!(range) } else { json!([]) };
            entry
        };
        self.members.iter().map(entry).collect()
    }

    /// The sizes of all the choices, one after another.
    fn random_sizes(&self, rng: &mut Xoshiro256PlusPlus) -> Vec<usize> {
        let size = |_| {
            if self.is_range {
                size_at(rng.random())
            } else {
                self.members[rng.random_range(0..self.members.len())].0[0]
            }
        };
        (0..CHOICES * self.axes).map(size).collect()
    }
}

/// The size at this share of the range, on a logarithmic scale.
fn size_at(share: f64) -> usize {
    (RANGE[0] as f64 * (RANGE[1] as f64 / RANGE[0] as f64).powf(share)).round() as usize
}

fn cases(rng: &mut Xoshiro256PlusPlus) -> [Case; 4] {
    let line: Vec<_> = (0..20).map(|at| (vec![size_at(at as f64 / 19.0)], 2 << (at / 4))).collect();
    let cube = (0..52).map(|at| ((0..3).map(|_| size_at(rng.random())).collect(), 2 << (at % 5))).collect();
    let list = (1..=1000).map(|at| (vec![16 * at], 2 << (at % 5))).collect();
    let case = |title, axes, members| Case { title, axes, members, constraints: &[], is_range: true };
    [
        case("One axis, 20 sizes", 1, line.clone()),
        Case { constraints: &["n % tile == 0"], ..case("The same, with `n % tile == 0`", 1, line) },
        case("Three axes, 52 sizes", 3, cube),
        Case { is_range: false, ..case("A list of 1000 sizes", 1, list) },
    ]
}

fn median_seconds<T>(mut work: impl FnMut() -> T) -> f64 {
    let mut times = [(); ROUNDS].map(|()| {
        let began = Instant::now();
        black_box(work());
        began.elapsed().as_secs_f64()
    });
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

fn nanoseconds<T>(sizes: &[usize], axes: usize, choose: impl Fn(&[usize]) -> T) -> f64 {
    median_seconds(|| sizes.chunks(axes).for_each(|sizes| _ = black_box(choose(sizes)))) * 1e9 / CHOICES as f64
}

/// `autotune_table_choose` for a new table, which is never freed.
fn c_table(library: &Library, cache: &Path, names: &[&str]) -> impl Fn(&[usize]) -> isize {
    #[repr(C)]
    struct Options {
        cache: Text,
        config: Text,
        max_threads: usize,
        reserved: [u64; 8],
    }
    type Text = *const c_char;
    type Create = unsafe extern "C" fn(Text, Text, Text, Text, *const Options, *mut *mut c_void) -> u32;
    type Choose = unsafe extern "C" fn(*const c_void, *const usize, usize) -> isize;
    let [cache, names] = [cache.to_str().unwrap(), &names.join(",")].map(|text| CString::new(text).unwrap());
    let options = Options { cache: cache.as_ptr(), config: null(), max_threads: 0, reserved: [0; 8] };
    let mut table = null_mut();
    // SAFETY: the types are those of the header, and the closure borrows the library.
    unsafe {
        let create = library.get::<Create>("autotune_table_create").unwrap();
        let choose = library.get::<Choose>("autotune_table_choose").unwrap();
        assert_eq!(create(c"tiled".as_ptr(), c"".as_ptr(), names.as_ptr(), null(), &options, &mut table), 0);
        move |sizes| choose(table, sizes.as_ptr(), sizes.len())
    }
}

fn main() {
    let path = std::env::args().skip(1).find(|argument| !argument.starts_with("--"));
    // SAFETY: the C library runs nothing when it is loaded.
    let library = path.map(|path| unsafe { Library::new(path) }.unwrap());
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    // A short run makes a file that names this machine. Each case replaces its entry.
    let tuner = Tuner::new("tiled").parameter("tile", [1]).cache(&cache).out(folder.path().join("run"));
    tuner.tune(|_: &Config| (0..1000_u64).map(black_box).sum::<u64>()).unwrap();
    let mut files = std::fs::read_dir(&cache).unwrap().map(|file| file.unwrap().path());
    let file = files.find(|file| file.extension().is_some_and(|end| end == "json")).unwrap();
    let mut contents: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    let template = contents["entries"][0].take();

    println!("| Table | Hits | Making it, ms | A choice in Rust, ns | In C, ns |\n| --- | --- | --- | --- | --- |");
    let (mut rng, mut slowest) = (Xoshiro256PlusPlus::seed_from_u64(0), 0.0_f64);
    for case in cases(&mut rng) {
        contents["entries"] = case.entries(&template);
        std::fs::write(&file, contents.to_string()).unwrap();
        let (names, sizes) = (&NAMES[..case.axes], case.random_sizes(&mut rng));
        let make = || Lookup::new("tiled", Config::default()).cache(&cache).table::<Config>(names);
        let (table, making_ms) = (make(), median_seconds(make) * 1e3);
        assert_eq!(table.configs().len(), 5);
        let hits = sizes.chunks(case.axes).filter_map(|sizes| table.index(sizes)).count() * 100 / CHOICES;
        let rust = nanoseconds(&sizes, case.axes, |sizes| table.choose(sizes));
        let c = library.as_ref().map(|library| {
            let choose = c_table(library, &cache, names);
            assert!(sizes.chunks(case.axes).all(|sizes| usize::try_from(choose(sizes)).ok() == table.index(sizes)));
            nanoseconds(&sizes, case.axes, choose)
        });
        slowest = slowest.max(rust).max(c.unwrap_or(0.0));
        let c = c.map_or("not timed".into(), |time| format!("{time:.1}"));
        println!("| {} | {hits}% | {making_ms:.2} | {rust:.1} | {c} |", case.title);
    }
    assert!(slowest <= TARGET_NS, "a choice takes more than {TARGET_NS} ns");
}
