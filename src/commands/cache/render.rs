//! Writing a configuration in the language of a user's build. Values are escaped, so that they cannot inject code.

use std::collections::HashMap;

use crate::base::config::{Config, Named, Value};
use crate::base::error::{Error, Result};
use crate::base::text::shell;
use crate::runtime::cache::Entry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Json,
    Env,
    CHeader,
    Cmake,
    Rust,
}

impl Named for Language {
    const NAMES: &[(Self, &str)] = &[
        (Self::Json, "json"),
        (Self::Env, "env"),
        (Self::CHeader, "c-header"),
        (Self::Cmake, "cmake"),
        (Self::Rust, "rust"),
    ];
}

/// Names are in capitals after `prefix`, except in JSON, which is the entry as the cache holds it.
pub(crate) fn render(entry: &Entry, language: Language, prefix: &str) -> Result<String> {
    let mark = match language {
        Language::Json => return serde_json::to_string_pretty(entry).map_err(Error::failed),
        // The env format has no opening comment, because `env $(...)` would take it for a command.
        Language::Env => return definitions(&entry.config, language, prefix),
        Language::CHeader | Language::Rust => "//",
        Language::Cmake => "#",
    };
    let Entry { kernel, problem, cpus, evidence, .. } = entry;
    let problem = if problem.is_empty() { String::new() } else { format!(" ({problem})") };
    let about = format!("{kernel}{problem}, {cpus} CPUs, {}, {}, {}", evidence.verdict, evidence.check, evidence.date);
    let mut text = format!("{mark} {}\n{}", comment(&about), definitions(&entry.config, language, prefix)?);
    // A CUDA source that reads other names than the capitals would otherwise keep its fallbacks.
    let file = super::export::file_of(entry).filter(|_| language == Language::CHeader && prefix.is_empty());
    for (name, value) in file.map(|file| file.macros_of(entry)).transpose()?.unwrap_or_default() {
        let is_plain = value.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.- ".contains(letter));
        text.extend((is_plain && name != name.to_uppercase()).then(|| format!("\n#define {name} {value}")));
    }
    Ok(text)
}

/// The text of an export's first line. Staleness ignores a file that starts so.
pub(super) fn comment(about: &str) -> String {
    let is_harmless = |letter: char| letter.is_ascii_alphanumeric() || " ()=,.:_+-".contains(letter);
    format!("autotune: {}", about.replace(|letter| !is_harmless(letter), "_"))
}

/// A line for each parameter.
pub(super) fn definitions(config: &Config, language: Language, prefix: &str) -> Result<String> {
    let define = |name: &str, value: &Value| match language {
        Language::Env | Language::Json => format!("{name}={}", shell(&value.to_string())),
        Language::CHeader => format!("#define {name} {}", c_literal(value)),
        Language::Cmake => format!("set({name} {})", cmake_literal(value)),
        Language::Rust => format!("pub const {name}: {} = {};", rust_type(value), rust_literal(value)),
    };
    let (mut lines, mut taken) = (Vec::new(), HashMap::new());
    for (parameter, value) in config.iter() {
        let name = format!("{prefix}{}", parameter.to_uppercase());
        let is_part = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        if name.is_empty() || !name.chars().all(is_part) || name.starts_with(|letter: char| letter.is_ascii_digit()) {
            return Err(Error::input(format!("`{name}` cannot be the name of a variable; use --format json")));
        }
        if language == Language::Env && (["PATH", "IFS", "HOME"].contains(&name.as_str()) || name.starts_with("LD_")) {
            return Err(Error::input(format!("{name} would change how the shell works; add a --prefix")));
        }
        if let Some(other) = taken.insert(name.clone(), parameter) {
            return Err(Error::input(format!("`{other}` and `{parameter}` would both be {name}; use --format json")));
        }
        lines.push(define(&name, value));
        // Text that is a single word is also defined without quotes, as `-DTYPE={type}` would define it. Other text is
        // not, because it could be arbitrary code.
        let is_word =
            |text: &String| text.starts_with(|letter: char| letter.is_ascii_alphabetic()) && text.chars().all(is_part);
        if let (Language::CHeader, Value::Text(text)) = (language, value)
            && is_word(text)
        {
            lines.push(format!("#define {name}_WORD {text}"));
        }
    }
    Ok(lines.join("\n"))
}

pub(super) fn rust_type(value: &Value) -> &'static str {
    match value {
        Value::Bool(_) => "bool",
        Value::Int(_) => "i64",
        Value::Float(_) => "f64",
        Value::Text(_) => "&str",
    }
}

pub(super) fn rust_literal(value: &Value) -> String {
    if let Value::Text(text) = value { format!("{text:?}") } else { value.to_string() }
}

pub(super) fn c_literal(value: &Value) -> String {
    let escaped = |byte: u8| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    match value {
        Value::Bool(switch) => u8::from(*switch).to_string(),
        Value::Text(text) => format!("\"{}\"", text.bytes().map(escaped).collect::<String>()),
        number if number.to_string().starts_with('-') => format!("({number})"),
        number => number.to_string(),
    }
}

fn cmake_literal(value: &Value) -> String {
    let escaped = |letter: char| match letter {
        '"' | '\\' | '$' | '@' => format!("\\{letter}"),
        '\n' => "\\n".into(),
        '\r' => "\\r".into(),
        _ => letter.into(),
    };
    match value {
        Value::Bool(switch) => if *switch { "ON" } else { "OFF" }.into(),
        Value::Text(text) => format!("\"{}\"", text.chars().map(escaped).collect::<String>()),
        number => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(config: Config, language: Language) -> Result<Vec<String>> {
        let entry = Entry { kernel: "a\n*/\\".into(), cpus: 2, config, ..Entry::default() };
        Ok(render(&entry, language, "K_")?.lines().map(String::from).collect())
    }

    #[test]
    fn each_language_gets_its_own_literals() {
        let config = Config::default().with("a", true).with("b", -2).with("c", "$(x) \"é'??/");
        let of = |language| lines(config.clone(), language).unwrap();
        assert_eq!(of(Language::Env), ["K_A=true", "K_B=-2", r#"K_C='$(x) "é'\''??/'"#]);
        assert_eq!(
            of(Language::CHeader)[1..],
            ["#define K_A 1", "#define K_B (-2)", r#"#define K_C "$(x) \"\303\251'\?\?/""#]
        );
        assert_eq!(of(Language::Cmake)[1..], ["set(K_A ON)", "set(K_B -2)", r#"set(K_C "\$(x) \"é'??/")"#]);
        assert!(of(Language::CHeader)[0].starts_with("// autotune: a____, "));
    }

    #[test]
    fn names_that_would_clash_or_break_out_are_refused() {
        assert!(lines(Config::from([("a", 1), ("A", 2)]), Language::Env).is_err());
        assert!(lines(Config::from([("a;b", 1)]), Language::Env).is_err());
    }
}
