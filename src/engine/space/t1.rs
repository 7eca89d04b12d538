//! The T1 form of a search space: the JSON that Kernel Tuner, KTT and BAT share.
//!
//! Real files stray from the schema, so a condition's `Parameters` and a parameter's `Type` are not relied on. Nor is
//! `Default`, which is often not among the values.

use crate::base::document::{Item, Source};
use crate::base::error::Result;

pub(crate) fn parse(source: Source) -> Result<Item> {
    source.parse_json("a T1 file")
}

/// Each parameter's name and declaration.
pub(crate) fn parameters(file: &Item) -> Result<Vec<(&str, &Item)>> {
    let mut parameters = Vec::new();
    for parameter in file.require("ConfigurationSpace")?.require("TuningParameters")?.items() {
        let name = parameter.require("Name")?;
        let text = name.text()?;
        super::claim_name(text, &mut Vec::new()).map_err(|why| name.error(why))?;
        if parameters.iter().take(super::MAX_PARAMETERS).any(|&(earlier, _)| earlier == text) {
            return Err(name.error("this parameter is declared twice"));
        }
        parameters.push((text, parameter));
    }
    Ok(parameters)
}

/// The entries that a TOML file would have for the same space.
pub(crate) fn space(file: &Item) -> Result<Vec<(&'static str, Item)>> {
    let space = file.require("ConfigurationSpace")?;
    let values =
        parameters(file)?.into_iter().map(|(name, parameter)| Ok((name, parameter.require("Values")?.clone())));
    let conditions = space.items_of("Conditions").iter().map(|condition| condition.require("Expression").cloned());
    let mut entries = vec![
        ("parameters", space.require("TuningParameters")?.as_if_table(values.collect::<Result<Vec<_>>>()?)),
        ("constraints", space.as_if_array(conditions.collect::<Result<Vec<_>>>()?)),
    ];
    let name = file.get("General").and_then(|general| general.get("BenchmarkName"));
    entries.extend(name.filter(|name| name.as_text().is_some()).map(|name| ("name", name.clone())));
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::config::Value;
    use crate::base::expression::Variables;
    use crate::engine::space::{Space, SpaceFile};

    const TILES: &str = r#"{"General": {"BenchmarkName": "tiles"}, "ConfigurationSpace": {
        "TuningParameters": [
            {"Name": "X", "Type": "int", "Values": "[1] + list(range(2, 9, 2))", "Default": [7]},
            {"Name": "Y", "Type": "uint", "Values": [1, 2, 4]},
            {"Name": "MODE", "Type": "string", "Values": "[\"fast\", 'safe']"}],
        "Conditions": [{"Parameters": ["MODE"], "Expression": "8 % (X / Y) == 0"}]},
        "KernelSpecification": {"Anything": [null, NaN, -Infinity]}}"#;

    fn resolve(text: &str) -> Result<Space> {
        SpaceFile::parse("t1.json", text)?.resolve(&Variables::default())
    }

    #[test]
    fn a_file_that_strays_from_the_schema_is_read() {
        assert_eq!(SpaceFile::parse("t1.json", &format!("\n{TILES}")).unwrap().name(), Some("tiles"));
        let space = resolve(TILES).unwrap();
        // Only X = 6 breaks the condition.
        assert_eq!((space.cartesian(), space.count()), (30, Some(24)));
        assert_eq!(space.parameters()[2].values, ["fast", "safe"].map(Value::from));
    }

    #[test]
    fn every_mistake_is_shown_at_its_line() {
        for (right, wrong, place, message) in [
            ("(X / Y)", "(X / Z)", "t1.json:6:", "unknown parameter or variable `Z`"),
            ("== 0", "== 9", "t1.json:6:", "no configuration meets this constraint"),
            ("[1, 2, 4]", "[1, null]", "t1.json:4:", "expected a number, a boolean or a string, found this null"),
            (
                "[1, 2, 4]",
                "[9223372036854775808]",
                "t1.json:4:",
                "expected a number, a boolean or a string, found this number, which does not fit",
            ),
            ("\"Y\"", "\"X\"", "t1.json:4:", "this parameter is declared twice"),
            ("\"Y\"", "\"a b\"", "t1.json:4:", "a name is letters"),
            ("[1, 2, 4]", "[1, NaN]", "t1.json:4:", "expected a number, a boolean or a string, found this null"),
            ("[1, 2, 4]", "[1, nan]", "[1, nan]", "t1.json is not a T1 file: expected ident at line 4"),
            ("\"Values\": [", "\"Value\": [", "t1.json:4:", "`Values` is missing from this table"),
        ] {
            let shown = resolve(&TILES.replace(right, wrong)).unwrap_err().to_string();
            assert!(shown.starts_with(message) && shown.contains(place), "{shown}");
        }
    }
}
