//! Which macros a kernel's source reads.
//!
//! Kernels that were written for other tuners read a parameter as it is spelt. Others read it in capitals, and may have a
//! variable with the parameter's own name, which a macro would break. A T1 file is always of the first kind, and
//! otherwise the source tells the two apart.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::base::config::{Config, Value};
use crate::base::document::Source;
use crate::base::files::folder_of;
use crate::runtime::device::Geometry;

/// A comment, a string, a character, a word, an operator that matters here, or a line's end.
const TOKEN: &str = r#"(?s)//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|\w+|##|->|[=!<>]=|\S|\n"#;
/// A name after one of these words is not being declared.
const KEYWORDS: &str = "return else case do sizeof new unroll const volatile static constexpr typedef inline \
    __shared__ __device__ __constant__ __global__ __forceinline__";
const TYPES: &str = "void bool char short int long unsigned float double auto";
/// Kernel Tuner defines this, and its users' kernels keep their own sizes behind `#ifndef kernel_tuner`.
const TUNER: &str = "kernel_tuner";

/// The names in a source and in the headers of its own, by how they are used.
#[derive(Default)]
pub(super) struct Macros {
    /// In code, in a condition or in a macro's body. The test before a fallback value does not count.
    read: HashSet<String>,
    /// In a condition of the preprocessor, which only a macro can meet.
    tested: HashSet<String>,
    /// As a variable, a member or a function.
    declared: HashSet<String>,
    called: HashSet<String>,
    /// Defined under no condition, which replaces any value from outside.
    fixed: HashSet<String>,
    /// Whether it may read other names too, by pasting tokens or in a header that was not found.
    is_open: bool,
    /// Whether every parameter is defined as it is spelt, and in no other way.
    is_as_written: bool,
}

impl Macros {
    /// Headers are looked for beside the file that includes them, and in the `folders`.
    pub(super) fn of(path: &Path, text: &str, folders: &[PathBuf], is_t1: bool) -> Self {
        let (mut macros, token) = (Self::default(), Regex::new(TOKEN).expect("the pattern is valid"));
        let (mut waiting, mut seen) = (vec![(path.to_owned(), text.to_owned())], HashSet::new());
        while let Some((path, text)) = waiting.pop() {
            let text = text.replace("\\\n", "");
            let tokens = token.find_iter(&text).map(|found| found.as_str());
            let tokens: Vec<_> = tokens.filter(|token| !token.starts_with("//") && !token.starts_with("/*")).collect();
            for header in macros.add(&tokens) {
                let name = header.trim_matches(['"', '<', '>']);
                let places = [folder_of(&path)].into_iter().chain(folders.iter().map(PathBuf::as_path));
                match places.filter_map(|folder| folder.join(name).canonicalize().ok()).next() {
                    Some(header) if seen.insert(header.clone()) => match Source::read(&header) {
                        Ok(source) => waiting.push((header, source.text)),
                        Err(_) => macros.is_open = true,
                    },
                    Some(_) => {}
                    None => macros.is_open |= !header.starts_with('<'),
                }
            }
        }
        Self { is_as_written: is_t1 || macros.tested.contains(TUNER), ..macros }
    }

    /// Adds the names of one file, and gives the headers that it includes, with their quotes or brackets.
    fn add(&mut self, tokens: &[&str]) -> Vec<String> {
        let lines: Vec<_> = tokens.split(|token| *token == "\n").filter(|line| !line.is_empty()).collect();
        let (mut headers, mut depth) = (Vec::new(), 0);
        for (number, &line) in lines.iter().enumerate() {
            depth += match line {
                ["#", "if" | "ifdef" | "ifndef", ..] => 1,
                ["#", "endif", ..] => -1,
                _ => 0,
            };
            let code = match line {
                ["#", "include", header @ ..] => {
                    headers.push(header.concat());
                    continue;
                }
                ["#", "if" | "elif" | "ifdef" | "ifndef", condition @ ..] => {
                    self.tested.extend(condition.iter().map(|&name| name.into()));
                    let next = lines.get(number + 1).copied().unwrap_or_default();
                    if !matches!((condition, next), ([tested], ["#", "define", defined, ..]) if tested == defined) {
                        self.read.extend(condition.iter().map(|&name| name.into()));
                    }
                    continue;
                }
                ["#", "define", name, body @ ..] => {
                    self.fixed.extend((depth == 0 && !self.read.contains(*name)).then(|| (*name).into()));
                    body
                }
                code => code,
            };
            self.add_code(code);
        }
        headers
    }

    fn add_code(&mut self, tokens: &[&str]) {
        let is_word = |token: &str| token.starts_with(|letter: char| letter.is_alphabetic() || letter == '_');
        let is_in = |words: &str, token: &str| words.split_whitespace().any(|word| word == token);
        self.is_open |= tokens.contains(&"##");
        for (place, &name) in tokens.iter().enumerate().filter(|(_, token)| is_word(token)) {
            let is_declared = match tokens[..place] {
                [.., "." | "->"] => true,
                [.., "const", _, "*" | "&"] | [.., "*", "const"] => true,
                [.., kind, "*" | "&" | "const"] => is_in(TYPES, kind),
                [.., word] => is_word(word) && !is_in(KEYWORDS, word),
                [] => false,
            };
            let next = tokens.get(place + 1).copied().unwrap_or_default();
            self.declared.extend((is_declared || ["[", "=", ".", "->"].contains(&next)).then(|| name.into()));
            self.called.extend((next == "(").then(|| name.into()));
            self.read.insert(name.into());
        }
    }

    /// The names under which `parameter` is defined.
    fn spellings(&self, parameter: &str, value: &Value) -> Vec<String> {
        if self.is_as_written {
            return vec![parameter.into()];
        }
        let capitals = parameter.to_uppercase();
        let owns_capitals = self.declared.contains(&capitals) || self.fixed.contains(&capitals);
        // Text may stand for a function, but a number cannot.
        let is_call = self.called.contains(parameter) && !matches!(value, Value::Text(_));
        let is_own = self.declared.contains(parameter) || is_call || self.read.contains(&capitals) && !owns_capitals;
        let is_macro = self.tested.contains(parameter) || self.read.contains(parameter) && !is_own;
        let is_macro = is_macro && !self.fixed.contains(parameter);
        if parameter == capitals || !is_macro {
            vec![capitals]
        } else if owns_capitals {
            vec![parameter.into()]
        } else {
            vec![capitals, parameter.into()]
        }
    }

    /// The name and the value of each macro of a variant, whose first launch has this `geometry`.
    pub(super) fn definitions(&self, config: &Config, geometry: Geometry) -> Vec<(String, String)> {
        let (mut definitions, mut is_for_others) = (Vec::new(), self.is_as_written);
        for (parameter, value) in config.iter() {
            let text = if let Value::Bool(switch) = *value { u8::from(switch).to_string() } else { value.to_string() };
            for name in self.spellings(parameter, value) {
                is_for_others |= name != parameter.to_uppercase();
                definitions.extend((name == parameter || config.get(&name).is_none()).then(|| (name, text.clone())));
            }
        }
        // Kernel Tuner also defines the launch, and a source's fallback for that would be wrong.
        let has_tuner = self.tested.contains(TUNER);
        for (kind, sides) in [("block", geometry.block), ("grid", geometry.grid)].into_iter().filter(|_| is_for_others)
        {
            for (axis, side) in ["x", "y", "z"].into_iter().zip(sides) {
                let name = format!("{kind}_size_{axis}");
                let is_own = self.fixed.contains(&name) || self.declared.contains(&name) && !has_tuner;
                let is_wanted = self.read.contains(&name) && !is_own && config.get(&name).is_none();
                definitions.extend(is_wanted.then(|| (name, side.to_string())));
            }
        }
        definitions.extend(has_tuner.then(|| (TUNER.into(), "1".into())));
        definitions
    }

    /// Whether the code may depend on `parameter`, of which this is one `value`.
    pub(super) fn may_read(&self, parameter: &str, value: &Value) -> bool {
        let is_read = |name: &String| self.read.contains(name) && !self.fixed.contains(name);
        self.is_open || self.spellings(parameter, value).iter().any(is_read)
    }
}

#[test]
fn a_name_is_defined_as_written_unless_the_source_has_it_for_something_else() {
    for (source, defined, is_read) in [
        ("float shared[TILE];", "TILE", true),
        ("float shared[tile];", "TILE tile", true),
        ("int at = x * tile + y; return tile;", "TILE tile", true),
        ("#ifndef tile\n#define tile 16\n#endif\nint n = tile;", "TILE tile", true),
        ("#define WIDE \\\n (2 * tile)", "TILE tile", true),
        ("#pragma unroll tile", "TILE tile", true),
        ("#if tile == 1\n#endif", "TILE tile", true),
        ("constexpr int TILE = tile;", "tile", true),
        ("#ifndef kernel_tuner\n#define tile 16\n#endif\nint n = tile;", "tile kernel_tuner", true),
        ("#ifndef kernel_tuner\nconstexpr int tile = 1;\n#endif\nint n = tile;", "tile kernel_tuner", true),
        ("int n = tile * block_size_y + grid_size_x;", "TILE tile block_size_y grid_size_x", true),
        ("int n = TILE * block_size_y;", "TILE", true),
        ("#ifndef TILE\n#define TILE 1\n#endif\nvoid f(Wide* tile) { use(TILE); }", "TILE", true),
        ("void f(const Wide* tile, int const size);", "TILE", false),
        ("Wide* tile; use(tile, TILE);", "TILE", true),
        ("extern __shared__ float tile[];", "TILE", false),
        ("void k(const float* tile) { use(*tile); }", "TILE", false),
        ("int n = tile(3);", "TILE", false),
        ("int n = sizes.tile;", "TILE", false),
        ("#pragma tile", "TILE", false),
        ("// tile\n/* TILE\n */ printf(\"tile\"); int tile_size;", "TILE", false),
        ("#ifndef tile\n#define tile 16\n#endif", "TILE tile", false),
        ("#define tile 16\nint n = tile;", "TILE", false),
        ("#include <cuda_fp16.h>", "TILE", false),
        ("#include \"not found.h\"", "TILE", true),
        ("#define GLUE(a, b) a ## b", "TILE", true),
    ] {
        let macros = Macros::of(Path::new("k.cu"), source, &[], false);
        let names: Vec<_> = macros
            .definitions(&Config::from([("tile", 4)]), Geometry::linear(1, 1))
            .into_iter()
            .map(|(name, _)| name)
            .collect();
        assert_eq!((&*names.join(" "), macros.may_read("tile", &4.into())), (defined, is_read), "{source}");
    }
}
