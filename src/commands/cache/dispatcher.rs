//! Writing all of a kernel's entries as a function that chooses by size, with no need of this library.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use super::export::AllSizes;
use super::render::{Language, c_literal, comment, definitions, rust_literal, rust_type};
use crate::base::config::{Config, Value};
use crate::base::error::{Error, Result};
use crate::base::expression::Syntax;
use crate::base::range::{Axis, Range};
use crate::base::text::joined;
use crate::engine::report::summary::of_rule;
use crate::runtime::cache::{Entry, Rule, reachable, rules};

/// The words of C, C++ and Rust that a parameter or a size may be called. Such a name gets a `_` after it.
const KEYWORDS: &str = "alignas alignof as asm async auto await bool box break case catch char class const continue crate \
    default delete do double dyn enum explicit export extern false final float fn friend gen goto impl inline int let long \
    loop macro match mod move mut mutable namespace new operator override private priv protected pub public ref register \
    restrict return self Self short signed sizeof static struct super switch template this throw trait true try type typedef \
    typename typeof union unsafe unsigned use using virtual void volatile where while xor yield";

const C: Syntax = Syntax {
    suffix: "LL",
    real: |whole| format!("((double){whole})"),
    choice: |test, then, otherwise| format!("({test} ? {then} : {otherwise})"),
};
const RUST: Syntax = Syntax {
    suffix: "_i64",
    real: |whole| format!("({whole} as f64)"),
    choice: |test, then, otherwise| format!("(if {test} {{ {then} }} else {{ {otherwise} }})"),
};

pub(crate) struct Dispatcher<'a> {
    /// The latest of the entries.
    example: &'a Entry,
    /// The arguments of the function, each with a value of its type.
    sizes: Vec<(&'a str, &'a Value)>,
    /// The default comes first.
    configs: Vec<Config>,
    /// If not, a size that no rule decides gets no configuration.
    has_one_default: bool,
    /// Each rule, with the values that the other sizes must have and the index of its configuration.
    rules: Vec<(Config, Rule<'a>, usize)>,
}

impl<'a> Dispatcher<'a> {
    pub(crate) fn new(AllSizes { entries, sizes, fixed, default, has_one_default, allowance }: &'a AllSizes) -> Self {
        let example = &entries[entries.len() - 1];
        let sizes: Vec<_> = sizes.iter().filter_map(|name| Some((name.as_str(), example.problem.get(name)?))).collect();
        let whole: Vec<&str> =
            sizes.iter().filter(|(_, value)| matches!(value, Value::Int(_))).map(|(name, _)| *name).collect();
        let (mut configs, mut all, mut done) = (vec![default.clone()], Vec::new(), Vec::new());
        for entry in entries {
            let values = entry.problem.only(|name| !whole.contains(&name) && fixed.get(name).is_none());
            if done.contains(&values) {
                continue;
            }
            for rule in reachable(rules(&[Vec::from_iter(entries)], &values.clone().overlaid(fixed), &whole, allowance))
            {
                let config = configs[0].clone().overlaid(&rule.entry.config);
                let index = configs.iter().position(|known| *known == config).unwrap_or(configs.len());
                configs.extend((index == configs.len()).then_some(config));
                all.push((values.clone(), rule, index));
            }
            done.push(values);
        }
        Self { example, sizes, configs, has_one_default: *has_one_default, rules: all }
    }

    pub(crate) fn json(&self) -> Json {
        let rule = |(values, rule, index): &(Config, Rule, usize)| {
            let mut rule = of_rule(rule, json!(index));
            rule["values"] = json!(values);
            rule
        };
        json!({
            "kernel": self.example.kernel,
            "check": self.check(),
            "sizes": self.sizes.iter().map(|(name, _)| *name).collect::<Json>(),
            "configs": self.configs,
            "default": self.has_one_default.then_some(0),
            "rules": self.rules.iter().map(rule).collect::<Json>(),
        })
    }

    /// Only C has a use for the `prefix`.
    pub(crate) fn render(&self, language: Language, prefix: &str) -> Result<String> {
        match language {
            Language::CHeader => self.c_header(prefix),
            Language::Rust => self.rust(),
            _ => Ok(format!("{:#}", self.json())),
        }
    }

    fn c_header(&self, prefix: &str) -> Result<String> {
        let name = identifier(&format!("{prefix}{}", self.example.kernel));
        let (capitals, columns) = (name.to_uppercase(), self.columns()?);
        let c_type = |value: &Value, is_small: bool| match value {
            Value::Bool(_) => "int ",
            Value::Int(_) if is_small => "int ",
            Value::Int(_) => "long long ",
            Value::Float(_) => "double ",
            Value::Text(_) => "const char *",
        };
        let mut text = format!("// {}\n#ifndef {capitals}_TUNED_H\n#define {capitals}_TUNED_H\n\n", self.comment());
        let numbers = 0..self.configs.len();
        let _ = writeln!(
            text,
            "// For a build of each configuration. Number 0 is the default.\n#define {capitals}_CONFIGS {}",
            numbers.end
        );
        let _ = writeln!(
            text,
            "#define {capitals}_EACH(X) {}",
            joined(numbers.clone().map(|number| format!("X({number})")), " ")
        );
        for (number, config) in self.configs.iter().enumerate() {
            let _ = writeln!(text, "{}", definitions(config, Language::CHeader, &format!("{capitals}_{number}_"))?);
        }
        let _ = writeln!(text, "\nstruct {name}_config {{");
        for (field, values) in &columns {
            let is_small =
                values.iter().all(|value| value.number().is_none_or(|number| number.abs() < i32::MAX.into()));
            let _ = writeln!(text, "    {}{field};", c_type(&values[0], is_small));
        }
        let _ = writeln!(text, "}};\n\nstatic const struct {name}_config {name}_configs[] = {{");
        for number in numbers {
            let _ = writeln!(
                text,
                "    {{{}}},",
                joined(columns.iter().map(|(_, values)| c_literal(&values[number])), ", ")
            );
        }
        text += "};\n\n";
        if self.sizes.iter().any(|(_, value)| matches!(value, Value::Text(_))) {
            let _ = writeln!(
                text,
                "static inline int {name}_is(const char *a, const char *b) {{\n    while (*a && *a == *b) a++, b++;\n    return *a == *b;\n}}\n"
            );
        }
        let arguments = self.sizes.iter().map(|(size, value)| format!("{}{}", c_type(value, false), identifier(size)));
        let arguments = Some(joined(arguments, ", ")).filter(|all| !all.is_empty()).unwrap_or("void".into());
        let _ = writeln!(text, "static inline const struct {name}_config *{name}_choose({arguments}) {{");
        let equals = |size: &str, value: &Value| match value {
            Value::Text(_) => format!("{name}_is({size}, {})", c_literal(value)),
            Value::Bool(switch) => format!("{}{size}", if *switch { "" } else { "!" }),
            _ => format!("{size} == {}", c_literal(value)),
        };
        for (test, index) in self.tests(&C, &equals)? {
            let _ = writeln!(text, "    if ({}) return &{name}_configs[{index}];", test.as_deref().unwrap_or("1"));
        }
        let miss = if self.has_one_default {
            format!("&{name}_configs[0];")
        } else {
            "0; // The default depends on the size.".into()
        };
        Ok(text + &format!("    return {miss}\n}}\n\n#endif"))
    }

    fn rust(&self) -> Result<String> {
        let (columns, count) = (self.columns()?, self.configs.len());
        let mut text = format!("// {}\n\n/// The values of the kernel's parameters.\n", self.comment());
        text += "#[derive(Clone, Copy, Debug, PartialEq)]\n#[allow(dead_code, non_snake_case)]\npub struct Config {\n";
        for (field, values) in &columns {
            let _ = writeln!(text, "    pub {field}: {},", rust_type(&values[0]).replace('&', "&'static "));
        }
        let _ = writeln!(text, "}}\n\n/// Number 0 is the default.\npub static CONFIGS: [Config; {count}] = [");
        for number in 0..count {
            let fields = columns.iter().map(|(field, values)| format!("{field}: {}", rust_literal(&values[number])));
            let _ = writeln!(text, "    Config {{ {} }},", joined(fields, ", "));
        }
        let sizes = joined(self.sizes.iter().map(|(size, _)| identifier(size)), ", ");
        let arguments =
            joined(self.sizes.iter().map(|(size, value)| format!("{}: {}", identifier(size), rust_type(value))), ", ");
        let attributes = "#[inline]\n#[allow(dead_code, non_snake_case, unused_parens, clippy::all)]";
        let (config, chosen, index, found, miss) = if self.has_one_default {
            ("&'static Config", format!("&CONFIGS[self::index({sizes})]"), "usize", ["", ""], "0")
        } else {
            let chosen = format!("self::index({sizes}).map(|index| &CONFIGS[index])");
            ("Option<&'static Config>", chosen, "Option<usize>", ["Some(", ")"], "None")
        };
        let _ = writeln!(text, "];\n\n/// The configuration for these sizes.\n{attributes}");
        let _ = writeln!(text, "pub fn choose({arguments}) -> {config} {{\n    {chosen}\n}}\n");
        let _ = writeln!(text, "/// Its place in `CONFIGS`.\n{attributes}\npub fn index({arguments}) -> {index} {{");
        for (test, index) in self.tests(&RUST, &|size, value| format!("{size} == {}", rust_literal(value)))? {
            let test = test.as_deref().unwrap_or("true");
            let _ = writeln!(text, "    if {test} {{\n        return {}{index}{};\n    }}", found[0], found[1]);
        }
        Ok(text + &format!("    {miss}\n}}"))
    }

    fn check(&self) -> &str {
        let is_unverified = self.rules.iter().any(|(_, rule, _)| rule.entry.evidence.check == "unverified");
        if is_unverified { "unverified" } else { "verified" }
    }

    fn comment(&self) -> String {
        let date = self.rules.iter().map(|(_, rule, _)| rule.entry.evidence.date.as_str()).max().unwrap_or_default();
        comment(&format!("{}, all sizes, {}, {date}", self.example.kernel, self.check()))
    }

    /// Each parameter's field, and its value in each configuration. Values of several types are given one.
    fn columns(&self) -> Result<Vec<(String, Vec<Value>)>> {
        let column = |(name, _): (&str, &Value)| {
            let values: Vec<&Value> = self.configs.iter().filter_map(|config| config.get(name)).collect();
            let is_uniform = values.iter().all(|value| rust_type(value) == rust_type(values[0]));
            let are_numbers = values.iter().all(|value| value.number().is_some());
            let converted = |value: &&Value| match value.number() {
                _ if is_uniform => (*value).clone(),
                Some(number) if are_numbers => Value::Float(number),
                _ => Value::Text(value.to_string()),
            };
            (identifier(name), values.iter().map(converted).collect())
        };
        let columns: Vec<(String, _)> = self.configs[0].iter().map(column).collect();
        let sizes: Vec<String> = self.sizes.iter().map(|(size, _)| identifier(size)).collect();
        for names in [columns.iter().map(|(field, _)| field).collect(), Vec::from_iter(&sizes)] {
            if let Some(place) = (0..names.len()).find(|&place| names[..place].contains(&names[place])) {
                return Err(Error::input(format!("two names would both be `{}`; use --format json", names[place])));
            }
        }
        Ok(columns)
    }

    /// The test of each rule, unless it always applies, and the index of its configuration.
    fn tests(&self, syntax: &Syntax, equals: &dyn Fn(&str, &Value) -> String) -> Result<Vec<(Option<String>, usize)>> {
        let test = |(values, rule, index): &(Config, Rule, usize)| {
            let sizes = Range(rule.sizes.0.iter().map(|axis| Axis { name: identifier(&axis.name), ..*axis }).collect());
            let within = |Axis { name, low, high }: &Axis| {
                if low == high { format!("{name} == {low}") } else { format!("{name} >= {low} && {name} <= {high}") }
            };
            // The constraints come last, since they are safe to compute only within these sizes.
            let mut tests: Vec<String> = values.iter().map(|(name, value)| equals(&identifier(name), value)).collect();
            tests.extend(sizes.0.iter().map(within).chain(rule.condition.translate(syntax, &sizes)?));
            Ok(((!tests.is_empty()).then(|| tests.join(" && ")), *index))
        };
        self.rules.iter().map(test).collect()
    }
}

/// `name` as an identifier of all the languages.
fn identifier(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    match name.as_str() {
        _ if name.starts_with(|letter: char| letter.is_ascii_digit()) => format!("_{name}"),
        word if word == "_" || KEYWORDS.split(' ').any(|keyword| keyword == word) => name + "_",
        _ => name,
    }
}
