//! The least time in which this machine could reduce some values.

use std::hint::black_box;
use std::time::Instant;

use crate::base::config::Config;
use crate::base::dtype::Dtype;
use crate::engine::measure::{Floor, ceilings};
use crate::kernels::builtin::settings::given;
use crate::kernels::reduce::engine::Engine;
use crate::kernels::reduce::{Op, Problem};
use crate::runtime::machine::Allowance;
use crate::runtime::parallel::{Pinning, Schedule, Scheduler};
use crate::runtime::simd::LINE;

/// Short inputs are read repeatedly, up to about this many bytes.
const READ_BYTES: usize = 64 << 20;

/// Each value costs one operation, and is read once.
pub(crate) fn measure(problem: &Problem, inputs: &[&[u8]], allowance: &Allowance) -> Option<Floor> {
    let inputs = &inputs.iter().map(|bytes| bytemuck::pod_align_to::<u8, i32>(bytes).1).collect::<Vec<_>>();
    let words = problem.len * problem.dtype.size() / size_of::<f32>();
    Some(Floor {
        arithmetic_ms: words as f64 / ceilings::operations_per_ms::<f32>(),
        memory_ms: read_ms(inputs, 1, allowance)?.min(read_ms(inputs, 4, allowance)?),
    })
}

/// The time to put `inputs` through the cheapest loop, when every CPU has a share and none waits for another.
fn read_ms(inputs: &[&[i32]], streams: usize, allowance: &Allowance) -> Option<f64> {
    let (threads, len) = (allowance.threads(), inputs[0].len());
    let problem = Problem { op: Op::WrappingSum, dtype: Dtype::I32, len };
    let (settings, _) =
        given(&problem, &Config::default().with("threads", 1).with("streams", streams), allowance).ok()?;
    let engine = Engine::new(problem.op, &settings, allowance);
    let share = len.div_ceil(threads).next_multiple_of(LINE).max(LINE);
    let repeats = (READ_BYTES / problem.bytes().max(1)).clamp(1, 1 << 16);
    let scheduler = Scheduler::new(threads, Schedule::Static, Pinning::None, allowance);
    scheduler.run_shared(threads, &|_| {});
    let start = Instant::now();
    scheduler.run_shared(threads, &|thread| {
        let parts: Vec<_> = inputs.iter().filter_map(|input| input.chunks(share).nth(thread)).collect();
        (0..repeats).for_each(|_| parts.iter().for_each(|part| _ = black_box(engine.run(part, part))));
    });
    Some(start.elapsed().as_secs_f64() * 1e3 / repeats as f64)
}
