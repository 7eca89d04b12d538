//! T1's `Arguments` and `ReferenceArguments`.

use super::{Entries, check_keys, choice, plain_text};
use crate::base::config::{Config, Value};
use crate::base::document::{Item, unknown};
use crate::base::error::Result;
use crate::base::expression::Variables;
use crate::engine::space::{Formula, Scope, Space};

const KEYS: [&str; 12] = [
    "Name",
    "Type",
    "Size",
    "TypeSize",
    "FillType",
    "FillValue",
    "DataSource",
    "RandomSeed",
    "AccessType",
    "MemoryType",
    "MemType",
    "Output",
];
const REFERENCE_KEYS: [&str; 8] = [
    "Name",
    "TargetName",
    "FillType",
    "FillValue",
    "DataSource",
    "RandomSeed",
    "ValidationMethod",
    "ValidationThreshold",
];
const TYPES: [(&str, &str); 12] = [
    ("bool", "u8"),
    ("int8", "i8"),
    ("uint8", "u8"),
    ("int16", "i16"),
    ("uint16", "u16"),
    ("int32", "i32"),
    ("uint32", "u32"),
    ("int64", "i64"),
    ("uint64", "u64"),
    ("half", "f16"),
    ("float", "f32"),
    ("double", "f64"),
];

/// The `arguments` and the `constants` of a `[cuda]` table, and its tolerance if the file has one.
pub(super) fn translate(kernel: &Item, space: &Space) -> Result<Entries> {
    let (declared, references) = (kernel.items_of("Arguments"), kernel.items_of("ReferenceArguments"));
    let names = || declared.iter().filter_map(|argument| argument.get("Name")?.as_text());
    for reference in references {
        check_keys(reference, &REFERENCE_KEYS)?;
        let target = reference.require("TargetName")?;
        if !names().any(|name| target.as_text() == Some(name)) {
            return Err(target.error(unknown("argument", target.text()?, names())));
        }
    }
    let (mut arguments, mut constants) = (Vec::new(), Vec::new());
    for argument in declared {
        check_keys(argument, &KEYS)?;
        let memory = choice(argument, "MemoryType", &["Scalar", "Vector", "Symbol"])?;
        let is_array = memory == Some("Vector") || memory != Some("Scalar") && argument.get("Size").is_some();
        let is_constant = choice(argument, "MemType", &["Constant"])?.is_some();
        let (mut entries, lanes) = element(argument, is_array)?;
        entries.extend(argument.get("Name").map(|name| ("name", name.clone())));
        if is_array {
            entries.extend(length(argument, lanes, kernel, space)?);
            entries.extend(array(argument, is_constant || memory == Some("Symbol"), references)?);
        } else {
            choice(argument, "FillType", &["Constant"])?;
            entries.push(("value", argument.require("FillValue")?.clone()));
        }
        // Kernel Tuner passes an array in constant memory to the kernel as well, whereas a symbol is never passed.
        if memory == Some("Symbol") {
            constants.push(argument.as_if_table(entries));
        } else {
            arguments.push(argument.as_if_table(entries));
            constants.extend(is_constant.then(|| argument.require("Name").cloned()).transpose()?);
        }
    }
    let lists = [("arguments", kernel.as_if_array(arguments)), ("constants", kernel.as_if_array(constants))];
    Ok(lists.into_iter().chain(tolerance(references)?).collect())
}

/// The entry for the type, and how many numbers of it an element has. `float4` has four.
fn element(argument: &Item, is_array: bool) -> Result<(Entries, usize)> {
    let item = argument.require("Type")?;
    let text = item.text()?;
    let own = |&(name, own): &(&str, &'static str)| match text.strip_prefix(name)? {
        "" => Some((own, 1)),
        lanes @ ("2" | "4" | "8" | "16") if is_array && own.starts_with('f') => Some((own, lanes.parse().ok()?)),
        _ => None,
    };
    let unsupported =
        || item.error(format!("the Type `{text}` is not supported{}", if is_array { "" } else { " for a scalar" }));
    let (own, lanes) = TYPES.iter().find_map(own).ok_or_else(unsupported)?;
    Ok((vec![("type", item.as_if(own))], lanes))
}

/// A `Size` is the same for all variants. In it, a parameter's name stands for the list of its values.
fn length(argument: &Item, lanes: usize, kernel: &Item, space: &Space) -> Result<Entries> {
    let Some(size) = argument.get("Size") else { return Ok(Vec::new()) };
    let mut text = size.value()?.to_string();
    // Expressions have no subscripts.
    for (axis, side) in kernel.items_of("ProblemSize").iter().enumerate() {
        text = text.replace(&format!("ProblemSize[{axis}]"), &format!("({})", side.value()?));
    }
    let mut variables = Variables::default();
    for parameter in space.parameters() {
        variables = variables.with_list(&parameter.name, parameter.values.clone());
    }
    if let Some(side) = kernel.get("ProblemSize").and_then(|side| side.value().ok()) {
        variables = variables.with("ProblemSize", side);
    }
    let count =
        Formula::new(&size.as_if(text), Scope { variables: &variables, parameters: &[] })?.count(&Config::default())?;
    Ok(vec![("length", size.as_if(count.saturating_mul(lanes).to_string()))])
}

/// How an array is filled, and what it must end with.
fn array(argument: &Item, is_constant: bool, references: &[Item]) -> Result<Entries> {
    let name = argument.get("Name").and_then(Item::as_text);
    let reference = references.iter().find(|reference| reference.get("TargetName").and_then(Item::as_text) == name);
    let is_marked =
        argument.get("Output").is_some_and(|mark| mark.value().is_ok_and(|mark| mark.number() != Some(0.0)));
    let is_read_only = choice(argument, "AccessType", &["ReadOnly", "WriteOnly", "ReadWrite"])? == Some("ReadOnly");
    // Both tuners fill an output too, and kernels add to it or write only a part of it.
    let intent = if is_constant || is_read_only && !is_marked && reference.is_none() { "in" } else { "in-out" };
    let mut entries = vec![("intent", argument.as_if(intent))];
    match choice(argument, "FillType", &["Constant", "Random", "Generator", "BinaryRaw"])? {
        // This is KTT's range. Kernel Tuner's values are normal, and both draw others in each run.
        Some("Random") => {
            let is_positive = |high: &&Item| high.value().is_ok_and(|high| high.number() > Some(0.0));
            entries.extend(argument.get("FillValue").filter(is_positive).map(|high| ("high", high.clone())));
        }
        kind => entries.extend(values(argument, kind, ["fill", "file"])?),
    }
    if let Some(reference) = reference {
        let kind = choice(reference, "FillType", &["Constant", "Generator", "BinaryRaw"])?;
        entries.extend(values(reference, kind, ["expected", "expected_file"])?);
    }
    Ok(entries)
}

/// The entries for values of this `kind`, under the key for an expression or that for a file.
fn values(table: &Item, kind: Option<&str>, [expression, file]: [&'static str; 2]) -> Result<Entries> {
    Ok(match kind {
        Some("Generator") => vec![(expression, table.require("DataSource")?.clone())],
        Some("BinaryRaw") => vec![(file, plain_text(table.require("DataSource")?)?), ("raw", table.as_if(true))],
        _ => vec![(expression, table.require("FillValue")?.clone())],
    })
}

/// A kernel has one tolerance, so all references that state one must agree.
fn tolerance(references: &[Item]) -> Result<Option<(&'static str, Item)>> {
    let mut stated: Option<(&str, Value, &Item)> = None;
    for reference in references {
        let method = choice(reference, "ValidationMethod", &["SideBySideComparison", "SideBySideRelativeComparison"])?;
        let key = if method == Some("SideBySideRelativeComparison") { "rtol" } else { "atol" };
        let Some(threshold) = reference.get("ValidationThreshold") else { continue };
        let value = threshold.value()?;
        if stated.as_ref().is_some_and(|earlier| (earlier.0, &earlier.1) != (key, &value)) {
            return Err(
                threshold.error("a ValidationMethod or ValidationThreshold for each reference is not supported")
            );
        }
        stated = Some((key, value, threshold));
    }
    Ok(stated.map(|(key, _, threshold)| (key, threshold.clone())))
}
