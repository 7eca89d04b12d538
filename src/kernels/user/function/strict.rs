//! The checks of `autotune verify` on a function: it is run again and again between guard pages, under different OpenMP settings.

use super::harness::FunctionHarness;
use super::open_mp::OpenMp;
use crate::base::config::Config;
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::engine::measure::strict::{Dump, ROUNDING, Strictness, check_elements};
use crate::engine::measure::{Failure, Kernel, process_tree};

/// The name, type and bytes of each output, and of the value returned.
fn outputs(harness: &mut FunctionHarness) -> Vec<(String, Dtype, Vec<u8>)> {
    let FunctionHarness { buffers, recipe, returned, .. } = harness;
    let arrays = buffers.iter_mut().filter(|buffer| buffer.array.intent.is_compared());
    let arrays = arrays.map(|buffer| (buffer.array.name.clone(), buffer.array.element, buffer.used().to_vec()));
    let returned = recipe.target.returns.map(|element| ("returned".into(), element, register(element, *returned)));
    arrays.chain(returned).collect()
}

pub(super) fn verify(harness: &mut FunctionHarness, config: &Config, strictness: Strictness) -> Result<(), Failure> {
    let call = harness.build(config)?;
    let mut first = None;
    for run in 0..strictness.runs {
        harness.poison();
        harness.prepare();
        let settings = run.checked_sub(2).and_then(OpenMp::rearrange).map(|words| format!(", with {words}"));
        harness.has_run = true;
        harness.run(&call)?;
        process_tree::end_if_forked();
        let checked = harness.check().and_then(|()| {
            let outputs = outputs(harness);
            let first = first.get_or_insert_with(|| outputs.clone());
            let mut pairs = outputs.iter().zip(&*first).filter(|_| strictness.same_bits);
            pairs.try_for_each(|((name, element, now), (.., before))| same_bits(name, *element, now, before))
        });
        let words = format!("run {}{}", run + 1, settings.unwrap_or_default());
        checked.map_err(|failure| if run == 0 { failure } else { failure.within(words) })?;
    }
    Ok(())
}

pub(super) fn dump(harness: &mut FunctionHarness, dump: &mut Dump) -> Result<()> {
    let actual = if harness.has_run { outputs(harness) } else { Vec::new() };
    // If the reference fails, there are no expected values. The other arrays are still worth dumping.
    harness.poison();
    let returned = harness.expected_return().ok().flatten();
    for buffer in &harness.buffers {
        let (name, element) = (&buffer.array.name, buffer.array.element);
        if buffer.array.intent.is_filled() {
            write(dump, &format!("input-{name}"), element, &buffer.pristine)?;
        }
        buffer.expected.iter().try_for_each(|bytes| write(dump, &format!("expected-{name}"), element, bytes))?;
    }
    if let Some((element, number)) = returned {
        write(dump, "expected-returned", element, &register(element, element.bits(number)))?;
    }
    actual.iter().try_for_each(|(name, element, bytes)| write(dump, &format!("actual-{name}"), *element, bytes))
}

fn register(element: Dtype, bits: u64) -> Vec<u8> {
    bits.to_le_bytes()[..element.size()].to_vec()
}

fn same_bits(name: &str, element: Dtype, now: &[u8], before: &[u8]) -> Result<(), Failure> {
    let fault = |index: usize| {
        format!(
            "is {}, and in run 1 was {}",
            element.load(element.at(now, index)),
            element.load(element.at(before, index))
        )
    };
    check_elements(
        name,
        &[now.len() / element.size()],
        |index| element.at(now, index) != element.at(before, index),
        fault,
    )
    .map_err(|failure| Failure::wrong(format!("{}; {ROUNDING}", failure.detail)))
}

fn aligned<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

fn write(dump: &mut Dump, name: &str, element: Dtype, bytes: &[u8]) -> Result<()> {
    let shape = [bytes.len() / element.size()];
    macro_rules! by_type {
        ($($element:pat => $type:ty),*) => {
            match element {
                // NumPy lacks one of them, and `f32` holds both exactly.
                F16 | Bf16 => {
                    let reals = bytes.chunks_exact(element.size()).map(|bytes| element.load(bytes).real() as f32);
                    dump.array(name, &shape, &reals.collect::<Vec<_>>())
                }
                $($element => dump.array(name, &shape, &aligned::<$type>(bytes))),*
            }
        };
    }
    use Dtype::*;
    by_type!(
        F32 => f32, F64 => f64, I8 => i8, I16 => i16, I32 => i32, I64 => i64,
        U8 | Bool => u8, U16 => u16, U32 => u32, U64 => u64
    )
}
