//! Writing a built-in's problem as code, for the examples in reports.

use crate::base::config::Named;
use crate::base::dtype::Dtype;
use crate::base::text::joined;

/// An argument's name, and its values as the command takes them: one for each axis, or one for all.
pub(crate) type Argument = (&'static str, Vec<String>);

/// The values as text: one for each axis, or only one if all agree.
pub(crate) fn shortened<T: PartialEq + ToString>(values: &[T]) -> Vec<String> {
    let kept = if values.iter().all(|value| *value == values[0]) { &values[..1] } else { values };
    kept.iter().map(T::to_string).collect()
}

/// The calls of a Rust builder.
pub(crate) fn builder_calls(arguments: &[Argument]) -> String {
    let call = |(name, values): &Argument| {
        let literal = |value: &String| match *name {
            "mode" => format!("autotune::Mode::{}{}", value[..1].to_uppercase(), &value[1..]),
            _ => number(name, value),
        };
        format!(".{name}({})", one_or_list(values.iter().map(literal)))
    };
    arguments.iter().map(call).collect()
}

/// Python's keyword arguments, each after a comma.
pub(crate) fn keywords(arguments: &[Argument]) -> String {
    let keyword = |(name, values): &Argument| {
        let literal = |value: &String| if *name == "mode" { format!("\"{value}\"") } else { value.clone() };
        format!(", {name}={}", one_or_list(values.iter().map(literal)))
    };
    arguments.iter().map(keyword).collect()
}

/// A number in Rust or C, where a real one needs its point.
fn number(name: &str, value: &str) -> String {
    if ["sigma", "cval"].contains(&name) && !value.contains('.') { format!("{value}.0") } else { value.into() }
}

fn one_or_list(literals: impl ExactSizeIterator<Item = String>) -> String {
    if literals.len() == 1 { literals.collect() } else { format!("[{}]", joined(literals, ", ")) }
}

/// The comment that says what the Python variable `name` must hold for the entry to serve.
pub(crate) fn python_array(name: &str, shape: &[usize], dtype: Dtype, on_gpu: bool) -> String {
    let (letter, bits) = dtype.name().split_at(1);
    let kind = match letter {
        "f" => "float",
        "i" => "int",
        _ => "uint",
    };
    let library = if on_gpu { "CuPy or PyTorch array on the GPU," } else { "NumPy array" };
    format!("# {name} is a {library} of shape [{}] and type {kind}{bits}.", joined(shape, ", "))
}

/// An argument's value for one `axis`, in C.
pub(crate) fn c_value((name, values): &Argument, axis: usize) -> String {
    let value = values.get(axis).unwrap_or(&values[0]);
    if *name == "mode" { c_constant(name, value) } else { number(name, value) }
}

/// The header's name for one `value` of a `kind`, such as `AUTOTUNE_MODE_WRAP`.
pub(crate) fn c_constant(kind: &str, value: &str) -> String {
    format!("AUTOTUNE_{kind}_{value}").to_uppercase().replace('-', "_")
}

/// The C that makes a plan of the filter `kernel` with these `fields`, and runs it on `voxels` values.
pub(crate) fn c_filter(kernel: &str, mut fields: Vec<String>, dtype: Dtype, voxels: usize) -> String {
    fields.extend((dtype != Dtype::F32).then(|| format!(".dtype = {}", c_constant("dtype", dtype.name()))));
    format!(
        "autotune_{kernel}_problem problem = {{{}}};\nautotune_{kernel} *plan;\n\
         if (autotune_{kernel}_create(&problem, NULL, &plan) == AUTOTUNE_OK)\n    \
         autotune_{kernel}_run(plan, volume, result, {voxels});",
        fields.join(", ")
    )
}
