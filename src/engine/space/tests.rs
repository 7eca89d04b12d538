use std::collections::HashMap;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::*;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::expression::Variables;

const SUM: &str = r#"
name = "my-sum"
constraints = ["unroll % accumulators == 0"]

[parameters]
unroll = [1, 2, 4, 8, 2]
block = "[2**i for i in range(6, 13)]"
accumulators = [1, 2, 4]
threads = "range(1, cpus + 1)"
opt = ["-O2", "-O3"]
scale = 2.0

[default]
threads = "cpus"
opt = "-O3"
scale = 2
"#;

/// Knows `isa` in any case, lacks `avx512`, and has never heard of `mmx`.
fn vet(name: &str, value: &Value) -> Result<Vetted> {
    match (name, value.to_string().to_lowercase().as_str()) {
        ("isa", "avx512") => Ok(Vetted::LeaveOut),
        ("isa", "mmx") => Err(Error::input("no such instruction set")),
        ("isa", isa) => Ok(Vetted::Keep(isa.into())),
        _ => Ok(Vetted::Keep(value.clone())),
    }
}

pub(super) fn resolve(text: &str) -> Result<Space> {
    SpaceFile::parse("space.toml", text)?.resolve_vetted(&Variables::default().with("cpus", 3), &mut vet)
}

/// A space whose parameters are the letters of `names`, each with the values `0..size`.
fn grid(names: &str, size: usize, constraints: &[&str]) -> Result<Space> {
    let parameters: String = names.chars().map(|name| format!("{name} = 'range({size})'\n")).collect();
    resolve(&format!("constraints = {constraints:#?}\n[parameters]\n{parameters}"))
}

#[track_caller]
fn assert_refused(result: Result<Space>, line: usize, message: &str) {
    let error = result.unwrap_err();
    let shown = error.to_string();
    assert_eq!(error.kind(), ErrorKind::BadInput);
    assert!(shown.starts_with(message) && shown.contains(&format!("space.toml:{line}:")), "{shown}");
}

#[test]
fn a_file_gives_its_values_counts_and_default() {
    assert_eq!(SpaceFile::parse("sum", SUM).unwrap().name(), Some("my-sum"));
    let space = resolve(SUM).unwrap();
    assert_eq!(space.parameters()[0], Parameter { name: "unroll".into(), values: [1, 2, 4, 8].map(Value::Int).into() });
    assert_eq!(space.constraints(), ["unroll % accumulators == 0"]);
    assert_eq!((space.cartesian(), space.count()), (504, Some(378)));
    let default = space.config(&space.default_point().unwrap());
    assert_eq!(default.to_string(), "accumulators=1,block=64,opt=-O3,scale=2.0,threads=3,unroll=1");
    assert_eq!(grid("a", 2, &[]).unwrap().default_point(), None);
}

#[test]
fn points_and_configurations_convert_both_ways() {
    let space = resolve(SUM).unwrap();
    assert!(space.points().all(|point| space.point(&space.config(&point).with("extra", 1)) == Some(point)));
    let config = space.config(&[0; 6]);
    assert_eq!(space.point(&config.clone().with("accumulators", 4)), Some(vec![0, 0, 2, 0, 0, 0]));
    assert_eq!(space.point(&config.with("unroll", 3)), None);
    assert_eq!(space.point(&Config::default()), None);
    assert!(!space.contains(&[0; 5]) && !space.contains(&[9; 6]));
}

#[test]
fn walking_agrees_with_trying_every_point() {
    let pool = ["a + e == 5", "b != d", "c % 2", "a < c", "6 // d > 2", "e * b != 2", "cpus > 1"];
    for chosen in 0..1 << pool.len() {
        let constraints: Vec<&str> =
            (0..pool.len()).filter(|bit| chosen >> bit & 1 == 1).map(|bit| pool[bit]).collect();
        let space = grid("abcde", 4, &constraints).unwrap();
        let every = (0..1024).map(|code| (0..5).rev().map(|digit| code >> (2 * digit) & 3).collect::<Point>());
        let valid: Vec<Point> = every.filter(|point| space.contains(point)).collect();
        assert_eq!(space.points().collect::<Vec<_>>(), valid, "{constraints:?}");
        assert_eq!(space.count(), Some(valid.len() as u64));
    }
}

#[test]
fn a_fixed_parameter_late_in_the_file_does_not_delay_pruning() {
    let sizes: String = "abcdef".chars().map(|name| format!("{name} = 'range(100)'\n")).collect();
    let constraints = "['a + b < limit', 'c + d < limit', 'e + f < limit']";
    let space = resolve(&format!("constraints = {constraints}\n[parameters]\n{sizes}limit = 2")).unwrap();
    assert_eq!(space.count(), Some(27));
    assert!(space.points().is_sorted() && space.points().all(|point| space.contains(&point)));
}

#[test]
fn a_default_keeps_its_type_beside_equal_numbers() {
    for (default, index) in [("1", 0), ("true", 1), ("'True'", 1), ("'cpus > 1'", 1), ("1.0", 2)] {
        for values in ["[1, true, 1.0]", "'[1, True, 1.0]'"] {
            let space = resolve(&format!("parameters.v = {values}\ndefault.v = {default}")).unwrap();
            assert_eq!((space.count(), space.default_point()), (Some(3), Some(vec![index])), "{default}");
            assert_eq!(space.point(&space.config(&[index])), Some(vec![index]));
        }
    }
}

#[test]
fn a_bare_string_is_shown_its_array_form() {
    assert!(resolve("parameters.opt = '-O2'").unwrap_err().to_string().ends_with(r#"write ["-O2"]"#));
}

#[test]
fn a_constraint_with_no_value_rules_the_point_out() {
    assert_eq!(grid("a", 5, &["4 % a == 0"]).unwrap().points().collect::<Vec<_>>(), [[1], [2], [4]]);
    assert_eq!(resolve("constraints = ['a > 2']\nparameters.a = ['auto', 2, 4]").unwrap().count(), Some(1));
}

#[test]
fn a_parameter_shadows_a_variable_only_in_constraints() {
    let space = resolve("constraints = ['cpus == 1']\nparameters.cpus = 'range(cpus)'").unwrap();
    assert_eq!((space.cartesian(), space.points().collect()), (3, vec![vec![1]]));
}

#[test]
fn a_huge_space_is_counted_walked_and_sampled_without_listing() {
    let space = grid("abcdefghijklmn", 10, &["a > n + 7", "b == m"]).unwrap();
    assert_eq!(space.count(), Some(3 * 10_u64.pow(11)));
    assert_eq!(space.points().next().unwrap()[0], 8);
    assert!(space.contains(&space.sample(&mut Xoshiro256PlusPlus::seed_from_u64(1)).unwrap()));
    let vast = grid("abcdefghijklmnopqrst", 100, &[]).unwrap();
    assert_eq!((vast.cartesian(), vast.count()), (u128::MAX, None));
}

#[test]
fn counting_gives_up_on_a_huge_knot() {
    assert_eq!(grid("abcdef", 100, &["(a + b + c + d + e + f) % 7 < len(range(f, 9000)) % 5"]).unwrap().count(), None);
}

#[test]
fn samples_are_uniform() {
    let space = grid("ab", 4, &["a <= b"]).unwrap();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let mut counter = HashMap::new();
    for _ in 0..10_000 {
        *counter.entry(space.sample(&mut rng).unwrap()).or_insert(0) += 1;
    }
    assert!(counter.len() == 10 && counter.values().all(|count| (880..1120).contains(count)), "{counter:?}");
}

#[test]
fn a_tight_space_is_sampled_by_backtracking() {
    let space = grid("abcdef", 100, &["a == b", "b == c", "c == d", "d == e", "e == f"]).unwrap();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let points: Vec<Point> = (0..10).map(|_| space.sample(&mut rng).unwrap()).collect();
    assert!(points.iter().all(|point| *point == [point[0]; 6]) && points.iter().any(|point| *point != points[0]));
}

#[test]
fn the_kernel_respells_and_leaves_out_values() {
    let space = resolve("parameters.isa = ['avx512', 'SSE2', 'AVX2', 'avx2']\ndefault.isa = 'AVX2'").unwrap();
    assert_eq!(space.parameters()[0].values, ["sse2", "avx2"].map(Value::from));
    assert_eq!(space.default_point(), Some(vec![1]));
}

#[test]
fn a_mistake_in_an_expression_is_underlined() {
    let error = resolve(&SUM.replace("unroll %", "unrol %")).unwrap_err();
    let expected = r#"unknown parameter or variable `unrol`; did you mean `unroll`?
 --> space.toml:3:17
  |
3 | constraints = ["unrol % accumulators == 0"]
  |                 ^^^^^"#;
    assert_eq!(error.to_string(), expected);
}

#[test]
fn every_mistake_is_shown_at_its_line() {
    for (right, wrong, line, message) in [
        ("constraints", "constraint", 3, "unknown key `constraint`; did you mean `constraints`?"),
        ("\"my-sum\"", "4", 2, "expected a string, found this integer"),
        ("scale = 2.0", "scale = ", 11, ""),
        ("scale = 2.0", "scale = [1, nan]", 11, "this is not a finite number"),
        ("scale = 2.0", "scale = []", 11, "`scale` has no values"),
        ("scale = 2.0", "scale = '[[1]]'", 11, "expected a number, a boolean or a string, found a list"),
        ("scale = 2.0", "scale = 'range(10**9)'", 11, "evaluating this goes past the limit"),
        ("scale = 2.0", "scale = \"\\u0031 / 0\"", 11, "division by zero"),
        ("scale = 2.0", "a-b = 1", 11, "a name is letters, digits and `_`"),
        ("scale = 2.0", "constraints = []", 11, "`constraints` must come before the first [table]"),
        ("scale = 2.0", "scale = 2\nisa = ['avx512']", 12, "`isa` has no value that can be used here"),
        ("scale = 2.0", "scale = 2\nisa = ['sse2',\n'mmx']", 13, "no such instruction set"),
        ("threads = \"cpus\"", "thread = 1", 14, "unknown parameter `thread`; did you mean `threads`?"),
        ("\"cpus\"", "'cpu'", 14, "unknown variable `cpu`; did you mean `cpus`?"),
        ("\"cpus\"", "'cpus + 1'", 14, "the default 4 is not among the values of `threads`: 1, 2, 3"),
        ("opt = \"-O3\"", "opt = 'O3'", 15, "unknown value `O3`; did you mean `-O3`?"),
        ("opt = \"-O3\"", "accumulators = 2", 3, "the default (unroll=1, accumulators=2) breaks this constraint"),
        ("== 0", "== 0 and block <= 65,536", 3, "this is a list and not a condition"),
        ("scale = 2.0", "scale = '1,000'", 11, "a comma parts the items of a list"),
        ("unroll %", "opt %", 3, "cannot apply `%` to a string and an integer"),
        ("== 0", "== 0 or opt > 2", 3, "cannot compare a string with an integer"),
    ] {
        assert_refused(resolve(&SUM.replace(right, wrong)), line, message);
    }
    let left_out = resolve("parameters.isa = ['sse2', 'avx512']\ndefault.isa = 'avx512'");
    assert_refused(left_out, 2, "the default `isa=avx512` cannot be used here");
}

#[test]
fn an_empty_space_names_the_constraint_that_empties_it() {
    let never = "no configuration meets this constraint";
    assert_refused(grid("ab", 4, &["a < b", "b > 9", "a > 0"]), 3, never);
    assert_refused(grid("ab", 4, &["a < b", "cpus > 9"]), 3, never);
    assert_refused(grid("a", 4, &["a / 0"]), 2, &format!("{never} (with the first values: division by zero)"));
    assert_refused(grid("abcdefghijklmn", 10, &["m < n", "m > n", "n > 0"]), 3, "no configuration meets both");
    assert_refused(grid("abcdef", 100, &["len(range(a + b + c + d + e + f, 9000)) < 9"]), 2, "found no configuration");
}

#[test]
fn files_must_be_small_and_unicode() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("space.toml");
    let read = |bytes: &[u8]| {
        std::fs::write(&path, bytes).unwrap();
        SpaceFile::read(&path).map_err(|error| error.to_string())
    };
    assert_eq!(read(format!("\u{feff}{SUM}").as_bytes()).unwrap().name(), Some("my-sum"));
    for ending in ["\r\n", "\r"] {
        let text = format!("\u{feff}name = '''a{ending}é'''{ending}parameters.a = 1");
        assert_eq!(
            read(&text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap().name(),
            Some("a\né")
        );
    }
    assert!(read(b"\n# \xb5s").unwrap_err().contains("space.toml is not UTF-8 text, from line 2 on"));
    for (line, remedy) in [("name\u{a0}= 'a'", "no-break"), ("name = “a”", "curly"), (r#"name = "C:\Data""#, "single")]
    {
        assert!(read(format!("\n{line}").as_bytes()).unwrap_err().contains(remedy), "{line}");
    }
    assert!(read(&vec![b'#'; 2 << 20]).unwrap_err().ends_with("is larger than such a file may be (1 MiB)"));
    assert!(read(b"").unwrap_err().contains("has no [parameters] table"));
    let many: String = (0..257).map(|index| format!("p{index} = 1\n")).collect();
    assert_refused(resolve(&format!("[parameters]\n{many}")), 1, "a space has 1 to 256 parameters, not 257");
}
