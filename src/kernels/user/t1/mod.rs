//! A T1 file as the kernel file that it stands for. Each item keeps its place in the JSON, so mistakes are shown there.
//!
//! Kernel Tuner and KTT read different parts of the format. A file with a `ProblemSize` is read as Kernel Tuner does.

mod arguments;

use std::path::{Path, PathBuf};

use crate::base::config::{Config, Value};
use crate::base::document::{Item, Source};
use crate::base::error::{Result, suggestion};
use crate::base::expression::Variables;
use crate::engine::space::{Space, SpaceFile, t1};

/// The keys of `KernelSpecification` that are read, and then those that change no result here.
const KEYS: [&str; 19] = [
    "Language",
    "KernelName",
    "KernelFile",
    "CompilerOptions",
    "LocalSize",
    "GlobalSize",
    "GlobalSizeType",
    "ProblemSize",
    "GridDivX",
    "GridDivY",
    "GridDivZ",
    "SharedMemory",
    "Arguments",
    "ReferenceArguments",
    "BenchmarkName",
    "Device",
    "Profiling",
    "Stream",
    "Misc",
];
const AXES: [&str; 3] = ["X", "Y", "Z"];
/// The problem's names for the sides of `ProblemSize`.
const SIZES: [&str; 3] = ["problem_size_x", "problem_size_y", "problem_size_z"];
/// The limit on the search for a first valid configuration.
const MAX_STEPS: u64 = 50_000_000;

/// The entries of a table.
type Entries = Vec<(&'static str, Item)>;

pub(super) fn translate(source: Source, folder: &Path) -> Result<Item> {
    let file = t1::parse(source)?;
    let mut root = t1::space(&file)?;
    let space = SpaceFile::within(&file.as_if_table(root.clone()))?.resolve(&Variables::default())?;
    let kernel = file.require("KernelSpecification")?;
    check_keys(kernel, &KEYS)?;
    check_keys(file.require("ConfigurationSpace")?, &["TuningParameters", "Conditions"])?;
    if let Some(item) = ["Arguments", "ReferenceArguments"].iter().find_map(|key| file.get(key)) {
        return Err(item.error("this belongs in `KernelSpecification`"));
    }
    choice(kernel, "Language", &["CUDA"])?;

    let block = sides(kernel.require("LocalSize")?)?;
    let options = kernel.items_of("CompilerOptions").iter().map(plain_text).collect::<Result<Vec<_>>>()?;
    let mut cuda = vec![
        ("source", source_file(kernel.require("KernelFile")?, folder)?),
        ("symbol", plain_text(kernel.require("KernelName")?)?),
        ("options", kernel.as_if_array(options)),
        ("grid", kernel.as_if_array(grid(kernel, &block)?)),
        ("block", kernel.as_if_array(block)),
    ];
    cuda.extend(kernel.get("SharedMemory").map(|bytes| ("shared_bytes", bytes.clone())));
    cuda.extend(arguments::translate(kernel, &space)?);
    let sizes = kernel.items_of("ProblemSize").iter().zip(SIZES).filter(|(side, _)| is_whole(side));
    root.push(("problem", kernel.as_if_table(sizes.map(|(side, name)| (name, side.clone())))));
    root.extend([("default", default(&file, &space)?), ("cuda", kernel.as_if_table(cuda))]);
    Ok(file.as_if_table(root))
}

/// Refuses any other key by its name.
fn check_keys(table: &Item, known: &[&str]) -> Result<()> {
    match table.entries()?.iter().find(|(key, _)| !known.contains(&key.text.as_str())) {
        Some((key, item)) => Err(item.error(format!(
            "`{}` is not supported here; {}",
            key.text,
            suggestion(&key.text, known.iter().copied())
        ))),
        None => Ok(()),
    }
}

/// The text at `key`, if the table has it. Any but the `supported` is refused by its name.
fn choice<'a>(table: &'a Item, key: &str, supported: &[&str]) -> Result<Option<&'a str>> {
    table.optional(key, |item| match item.text()? {
        text if supported.contains(&text) => Ok(text),
        text => Err(item.error(format!("the {key} `{text}` is not supported; use {}", supported.join(", ")))),
    })
}

/// The text as a template that has no expression in it.
fn plain_text(item: &Item) -> Result<Item> {
    Ok(item.as_if(item.text()?.replace('{', "{{").replace('}', "}}")))
}

/// Published files name their source from their own folder, or from the one above it.
fn source_file(name: &Item, folder: &Path) -> Result<Item> {
    let above = PathBuf::from("..").join(name.text()?);
    let is_above = !folder.join(name.text()?).exists() && folder.join(&above).exists();
    Ok(if is_above { name.as_if(above.to_string_lossy().into_owned()) } else { name.clone() })
}

fn is_whole(item: &Item) -> bool {
    matches!(item.value(), Ok(Value::Int(_)))
}

/// Each side of `ProblemSize`, as an expression. One that is a number is a size of the problem.
fn problem_size(kernel: &Item) -> Result<Vec<Item>> {
    match kernel.items_of("ProblemSize") {
        [_, _, _, excess, ..] => Err(excess.error("a ProblemSize has at most three sides")),
        sides => Ok(sides
            .iter()
            .zip(SIZES)
            .map(|(side, name)| if is_whole(side) { side.as_if(name) } else { side.clone() })
            .collect()),
    }
}

fn sides(size: &Item) -> Result<Vec<Item>> {
    check_keys(size, &AXES)?;
    size.require("X")?;
    Ok(AXES.iter().map(|axis| size.get(axis).cloned().unwrap_or_else(|| size.as_if("1"))).collect())
}

/// The number of blocks along each axis.
fn grid(kernel: &Item, block: &[Item]) -> Result<Vec<Item>> {
    let rounded_up = |size: &Item, divisors: &[Item]| {
        let factors =
            divisors.iter().map(|divisor| Ok(format!("({})", divisor.value()?))).collect::<Result<Vec<_>>>()?;
        Ok(size.as_if(format!("-(-({}) // ({}))", size.value()?, factors.join(" * "))))
    };
    if let problem @ [_, ..] = &problem_size(kernel)?[..] {
        let blocks = |(axis, size): (usize, &Item)| match kernel.items_of(&format!("GridDiv{}", AXES[axis])) {
            [] => rounded_up(size, &block[axis..=axis]),
            divisors => rounded_up(size, divisors),
        };
        return problem.iter().enumerate().map(blocks).collect();
    }
    if let Some(divisors) = AXES.iter().find_map(|axis| kernel.get(&format!("GridDiv{axis}"))) {
        return Err(divisors.error("grid divisors need a ProblemSize to divide"));
    }
    let global = sides(kernel.require("GlobalSize")?)?;
    match choice(kernel, "GlobalSizeType", &["CUDA", "OpenCL", "Vulkan"])? {
        // OpenCL counts threads, where the others count blocks.
        Some("OpenCL") => global.iter().zip(block.chunks(1)).map(|(threads, side)| rounded_up(threads, side)).collect(),
        _ => Ok(global),
    }
}

/// Each parameter's `Default` if that is among its values, or else its first value. If those break a condition
/// together, it is the first configuration that meets them all.
fn default(file: &Item, space: &Space) -> Result<Item> {
    let declared = t1::parameters(file)?;
    declared.iter().try_for_each(|(_, item)| check_keys(item, &["Name", "Type", "Values", "Default"]))?;
    let stated = space.parameters().iter().zip(&declared).map(|(parameter, (_, item))| {
        let value = item.items_of("Default").first().and_then(|value| value.value().ok());
        let text = value.map(|value| value.to_string());
        let listed = parameter.values.iter().find(|listed| Some(listed.to_string()) == text);
        (parameter.name.as_str(), listed.unwrap_or(&parameter.values[0]).clone())
    });
    let stated: Config = stated.collect();
    let valid = space.point(&stated).filter(|point| space.contains(point));
    let config =
        valid.or_else(|| space.in_order().next_within(&mut 0, MAX_STEPS)).map_or(stated, |at| space.config(&at));
    let setting = |&(name, item): &(_, &Item)| Some((name, item.as_if(config.get(name)?.clone())));
    Ok(file.as_if_table(declared.iter().filter_map(setting)))
}
