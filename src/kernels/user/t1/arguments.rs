//! T1's `Arguments` and `ReferenceArguments`.

use regex_lite::{Captures, Regex};

use super::{Entries, check_keys, choice, plain_text, problem_size};
use crate::base::config::{Named, Value};
use crate::base::document::{Item, unknown};
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::base::text::joined;
use crate::engine::space::Space;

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
    let vectors = || declared.iter().filter(|it| it.get("MemoryType").and_then(Item::as_text) == Some("Vector"));
    let names = || vectors().filter_map(|argument| argument.get("Name")?.as_text());
    for (number, reference) in references.iter().enumerate() {
        check_keys(reference, &REFERENCE_KEYS)?;
        let target = reference.require("TargetName")?;
        if !names().any(|name| target.as_text() == Some(name)) {
            return Err(target.error(unknown("array", target.text()?, names())));
        }
        if references[..number].iter().any(|earlier| target_of(earlier) == target.as_text()) {
            return Err(target.error("this array already has a reference"));
        }
    }
    let names_outputs = !references.is_empty() || declared.iter().any(is_marked);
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
            entries.extend(array(argument, is_constant || memory == Some("Symbol"), references, names_outputs)?);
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
    let bytes = (Dtype::named("type", own)?.size() * lanes) as f64;
    if let Some(size) =
        argument.get("TypeSize").filter(|size| size.value().ok().and_then(|it| it.number()) != Some(bytes))
    {
        return Err(size.error(format!("a `{text}` has {bytes} bytes")));
    }
    Ok((vec![("type", item.as_if(own))], lanes))
}

/// A `Size` is the same for all variants. In it, a parameter's name stands for the list of its values.
fn length(argument: &Item, lanes: usize, kernel: &Item, space: &Space) -> Result<Entries> {
    let Some(size) = argument.get("Size") else { return Ok(Vec::new()) };
    let sides = problem_size(kernel)?;
    // Expressions have no subscripts, so a side and a list are both written out.
    let written_out = |found: &Captures| {
        let side =
            found.get(2).map_or(Some(0), |axis| axis.as_str().parse().ok()).and_then(|axis: usize| sides.get(axis));
        match space.parameters().iter().find(|parameter| parameter.name == found[0]) {
            Some(parameter) => format!("[{}]", joined(&parameter.values, ", ")),
            None => side
                .and_then(|side| side.value().ok())
                .filter(|_| &found[1] == "ProblemSize")
                .map_or(found[0].into(), |side| format!("({side})")),
        }
    };
    let (name, text) =
        (Regex::new(r"(\w+)(?:\[ *(\d) *\])?").expect("the pattern is valid"), size.value()?.to_string());
    // Kernel Tuner drops any fraction.
    Ok(vec![("length", size.as_if(format!("({}) // 1 * {lanes}", name.replace_all(&text, written_out))))])
}

fn target_of(reference: &Item) -> Option<&str> {
    reference.get("TargetName")?.as_text()
}

fn is_marked(argument: &Item) -> bool {
    argument.get("Output").is_some_and(|mark| mark.value().is_ok_and(|mark| mark.number() != Some(0.0)))
}

/// How an array is filled, and what it must end with. If the file `names_outputs`, no other array is compared.
fn array(argument: &Item, is_constant: bool, references: &[Item], names_outputs: bool) -> Result<Entries> {
    let name = argument.get("Name").and_then(Item::as_text);
    let reference = references.iter().find(|reference| target_of(reference) == name);
    // Both tuners fill an output too, and kernels add to it or write only a part of it.
    let intent = match choice(argument, "AccessType", &["ReadOnly", "WriteOnly", "ReadWrite"])? {
        _ if is_constant => "in",
        _ if reference.is_some() || is_marked(argument) => "in-out",
        Some("ReadOnly") => "in",
        _ if names_outputs => "scratch",
        _ => "in-out",
    };
    let mut entries = vec![("intent", argument.as_if(intent))];
    match choice(argument, "FillType", &["Constant", "Random", "Generator", "BinaryRaw"])? {
        // This is KTT's range. Kernel Tuner's values are normal, and both draw others in each run.
        Some("Random") => {
            let is_positive = |high: &&Item| high.value().is_ok_and(|high| high.number() > Some(0.0));
            entries.push(("fill", argument.as_if("random")));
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
