//! The code that loads the result of a user's kernel, in each language that can.

use serde_json::json;

use crate::base::config::{Config, Value};
use crate::base::range::Range;
use crate::base::text::joined;
use crate::engine::journal::Snippet;

const SETTINGS: &str =
    "// Settings is your struct with a field for each parameter. It derives Default and Deserialize.";
const READING: &str = "// Read each parameter from config with autotune_config_integer, _real or _text.";

/// The look-up of the problem `key` or, if there is a `range`, of its table: in Rust, Python and C.
pub(crate) fn look_ups(kernel: &str, key: &Config, range: &Range) -> Vec<Snippet> {
    let (fixed, sizes) = (range.fixed(key), range.names());
    vec![
        Snippet::new("rust", rust(kernel, &fixed, &sizes)),
        Snippet::new("python", python(kernel, &fixed, &sizes)),
        Snippet::new("c", c(kernel, &fixed, &sizes)),
    ]
}

fn rust(kernel: &str, fixed: &Config, sizes: &[&str]) -> String {
    let literal = |value: &Value| match value {
        Value::Text(text) => format!("{text:?}"),
        Value::Int(number) if i32::try_from(*number).is_err() => format!("{number}_i64"),
        other => other.literal(),
    };
    let problem = joined(fixed.iter().map(|(name, value)| format!(".with({name:?}, {})", literal(value))), "");
    let arguments = format!("{kernel:?}, autotune::Config::default(){problem}");
    if sizes.is_empty() {
        return format!("{SETTINGS}\nlet settings: Settings = autotune::lookup({arguments});");
    }
    format!(
        "{SETTINGS}\nlet table = autotune::Lookup::new({arguments}).table::<Settings>(&{sizes:?});\n\
         let settings = table.choose(&[{}]);",
        sizes.join(", ")
    )
}

fn python(kernel: &str, fixed: &Config, sizes: &[&str]) -> String {
    let item = |(name, value): (&str, &Value)| match value {
        Value::Bool(switch) => format!("{}: {}", json!(name), if *switch { "True" } else { "False" }),
        _ => format!("{}: {}", json!(name), json!(value)),
    };
    let (kernel, problem) = (json!(kernel), joined(fixed.iter().map(item), ", "));
    if sizes.is_empty() {
        return format!("config = autotune.lookup({kernel}, {{{problem}}})");
    }
    let names = joined(sizes.iter().map(|name| json!(name)), ", ");
    format!("table = autotune.Table({kernel}, [{names}], {{{problem}}})\nconfig = table.choose({})", sizes.join(", "))
}

fn c(kernel: &str, fixed: &Config, sizes: &[&str]) -> String {
    let is_plain = fixed.iter().all(|(_, value)| matches!(value, Value::Int(_)));
    let problem = json!(if is_plain { fixed.to_string() } else { json!(fixed).to_string() });
    let kernel = json!(kernel);
    if sizes.is_empty() {
        return format!(
            "autotune_config *config;\nautotune_lookup({kernel}, {problem}, NULL, NULL, &config);\n{READING}"
        );
    }
    format!(
        "autotune_table *table;\nautotune_table_create({kernel}, {problem}, \"{}\", NULL, NULL, &table);\n\
         const size_t sizes[] = {{{}}};\nautotune_config *config;\nautotune_table_lookup(table, sizes, {}, &config);\n{READING}",
        sizes.join(","),
        sizes.join(", "),
        sizes.len()
    )
}
