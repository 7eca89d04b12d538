//! A problem and its settings made ready to run: the arithmetic chosen, the tasks cut, the threads arranged.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::{Pod, Zeroable, cast, cast_slice, cast_slice_mut};

use super::columns::{AHEAD, Columns, merge, reduce_few};
use super::fold::{Divisor, Extreme, Fold, ONES_BUT_NAN, Ordered, RealSum, VALUES, VALUES_BUT_NAN, WholeSum};
use super::problem::{Op, Problem};
use super::rescue::rescue;
use super::settings::Settings;
use super::tasks::{FEW_VALUES, Tasks};
use crate::base::dtype::Dtype;
use crate::kernels::reduce::{self, Number};
use crate::runtime::machine::Allowance;
use crate::runtime::parallel::Scheduler;
use crate::runtime::simd::{LINE, Lanes, WithLanes, overflows, prefetch};

/// Results are finished about this many at a time.
const BATCH: usize = 256;

/// Reduces the bytes of the values into those of the results, and says whether its arithmetic overflowed.
type Pass = Box<dyn Fn(&[u8], &mut [u8]) -> bool + Send + Sync>;
/// Reduces contiguous values.
type Row<T, W> = Box<dyn Fn(&[T]) -> W + Send + Sync>;

/// It is not generic, so that the loops are compiled once, with this crate.
pub(super) struct Engine {
    problem: Problem,
    passes: Vec<Pass>,
}

impl Engine {
    pub(super) fn new(problem: &Problem, settings: &Settings, allowance: &Allowance) -> Self {
        let planner = Planner { problem, settings, allowance };
        let passes = match problem.dtype {
            _ if problem.results() == 0 => Vec::new(),
            Dtype::F32 => planner.of_floats::<f32>(),
            Dtype::F64 => planner.of_floats::<f64>(),
            _ => vec![planner.of_integers()],
        };
        Self { problem: *problem, passes }
    }

    /// The slices hold the problem's values and results.
    pub(super) fn run(&self, values: &[u8], results: &mut [u8]) {
        let overflowed = self.passes.iter().fold(false, |overflowed, pass| pass(values, results) | overflowed);
        match self.problem.dtype {
            _ if !overflowed || matches!(self.problem.op, Op::Min | Op::Max) => {}
            Dtype::F32 => rescue::<f32>(&self.problem, cast_slice(values), cast_slice_mut(results)),
            Dtype::F64 => rescue::<f64>(&self.problem, cast_slice(values), cast_slice_mut(results)),
            _ => {}
        }
    }
}

struct Planner<'a> {
    problem: &'a Problem,
    settings: &'a Settings,
    allowance: &'a Allowance,
}

impl Planner<'_> {
    fn of_floats<T: Number<Wide = f64> + Ordered>(&self) -> Vec<Pass>
    where
        RealSum<T, VALUES>: Fold<Value = T, Wide = f64>,
        RealSum<T, VALUES_BUT_NAN>: Fold,
        RealSum<T, ONES_BUT_NAN>: Fold,
    {
        let Problem { op, skips_nan, len, .. } = *self.problem;
        let sum_but_nan = |divisor| self.pass(RealSum::<T, VALUES_BUT_NAN>(divisor, PhantomData), None);
        match (op, skips_nan) {
            (Op::Min | Op::Max, false) => vec![self.extreme::<T, T, false>()],
            (Op::Min | Op::Max, true) => vec![self.extreme::<T, T, true>()],
            (Op::Sum, true) => vec![sum_but_nan(Divisor::One)],
            (Op::Mean, true) => {
                vec![
                    self.pass(RealSum::<T, ONES_BUT_NAN>(Divisor::One, PhantomData), None),
                    sum_but_nan(Divisor::Earlier),
                ]
            }
            (Op::Sum | Op::Mean, false) => {
                let divisor = if op == Op::Mean { Divisor::Count(len as f64) } else { Divisor::One };
                vec![
                    self.pass(
                        RealSum::<T, VALUES>(divisor, PhantomData),
                        self.row::<T, T, _>(reduce::Op::Sum, |sum| sum),
                    ),
                ]
            }
        }
    }

    /// Types share a loop where their bits allow it.
    fn of_integers(&self) -> Pass {
        let Problem { op, dtype, len, .. } = *self.problem;
        let (count, is_sum) = (Divisor::Count(len as f64), matches!(op, Op::Sum | Op::Mean));
        match dtype {
            // The exact sum behind these means could wrap.
            Dtype::U32 if op == Op::Mean => self.pass(RealSum::<u32, VALUES>(count, PhantomData), None),
            Dtype::I32 if op == Op::Mean => self.pass(RealSum::<i32, VALUES>(count, PhantomData), None),
            Dtype::U64 if op == Op::Mean => self.pass(RealSum::<u64, VALUES>(count, PhantomData), None),
            Dtype::I64 if op == Op::Mean => self.pass(RealSum::<i64, VALUES>(count, PhantomData), None),
            Dtype::U8 if is_sum => self.whole_sum::<u8, u8>(),
            Dtype::I8 if is_sum => self.whole_sum::<i8, i8>(),
            Dtype::U16 if is_sum => self.whole_sum::<u16, u16>(),
            Dtype::I16 if is_sum => self.whole_sum::<i16, i16>(),
            Dtype::U32 if is_sum => self.whole_sum::<u32, u32>(),
            Dtype::I32 if is_sum => self.whole_sum::<i32, i32>(),
            Dtype::U64 if is_sum => self.whole_sum::<u64, i64>(),
            _ if is_sum => self.whole_sum::<i64, i64>(),
            Dtype::U8 => self.extreme::<u8, i8, false>(),
            Dtype::I8 => self.extreme::<i8, i8, false>(),
            Dtype::U16 => self.extreme::<u16, i16, false>(),
            Dtype::I16 => self.extreme::<i16, i16, false>(),
            Dtype::U32 => self.extreme::<u32, i32, false>(),
            Dtype::I32 => self.extreme::<i32, i32, false>(),
            Dtype::U64 => self.extreme::<u64, i64, false>(),
            _ => self.extreme::<i64, i64, false>(),
        }
    }

    fn whole_sum<T: Number, Bits: Pod>(&self) -> Pass
    where
        WholeSum<Bits>: Fold<Value = Bits, Wide = i64>,
    {
        let count = (self.problem.op == Op::Mean).then_some(self.problem.len as f64);
        self.pass(WholeSum::<Bits>(count, PhantomData), self.row::<T, Bits, _>(reduce::Op::Sum, cast))
    }

    fn extreme<T: Number, Bits: Ordered, const SKIPS_NAN: bool>(&self) -> Pass {
        let is_max = self.problem.op == Op::Max;
        let (op, flips) =
            (if is_max { reduce::Op::Max } else { reduce::Op::Min }, Bits::flips(is_max, T::DTYPE.is_unsigned()));
        let row = self.row::<T, Bits, _>(op, move |wide| cast::<T, Bits>(T::narrow(wide)).flipped(flips));
        self.pass(Extreme::<Bits, SKIPS_NAN>(flips), row)
    }

    /// The loops of `reduce`, if the axis is contiguous and long enough for them.
    fn row<T: Number, Bits: Pod, W>(
        &self,
        op: reduce::Op,
        convert: impl Fn(T::Wide) -> W + Send + Sync + 'static,
    ) -> Option<Row<Bits, W>> {
        let Problem { dtype, len, inner, .. } = *self.problem;
        (inner == 1 && len > FEW_VALUES).then(|| -> Row<Bits, W> {
            let whole = reduce::Problem { op, dtype, len: self.problem.values() };
            let engine = reduce::Engine::<T>::for_rows(&whole, self.settings.execution.isa, self.allowance);
            Box::new(move |row: &[Bits]| convert(engine.subtree(cast_slice(row), cast_slice(row))))
        })
    }

    fn pass<F: Fold>(&self, fold: F, row: Option<Row<F::Value, F::Wide>>) -> Pass {
        let (tasks, Settings { unroll, execution, .. }) = (Tasks::new(self.problem, self.settings), *self.settings);
        let reducer = Reducer { fold, row, tasks, unroll, scheduler: execution.scheduler(self.allowance) };
        reducer.dispatch(execution.isa)
    }
}

struct Reducer<F: Fold> {
    fold: F,
    row: Option<Row<F::Value, F::Wide>>,
    tasks: Tasks,
    unroll: usize,
    scheduler: Scheduler,
}

/// Where a task's results go.
enum Target<'a, F: Fold> {
    Finished(&'a mut [F::Output]),
    Parts(&'a mut [F::Wide]),
}

type Task<'a, F> = &'a (dyn Fn(usize, Target<'_, F>) + Sync);

impl<F: Fold> WithLanes for Reducer<F> {
    type Output = Pass;

    fn with<S: Lanes>(self, simd: S) -> Pass {
        Box::new(move |values, results| {
            self.run(cast_slice_mut(results), &|task, target| {
                simd.enabled(
                    #[inline(always)]
                    || self.task::<S>(task, cast_slice(values), target),
                );
            })
        })
    }
}

impl<F: Fold> Reducer<F> {
    fn run(&self, results: &mut [F::Output], task: Task<'_, F>) -> bool {
        let (Tasks { parts, .. }, count) = (self.tasks, results.len());
        assert!(count == self.tasks.problem.results());
        let mut of_parts = vec![F::Wide::zeroed(); if parts > 1 { parts * count } else { 0 }];
        let [finished, unfinished] =
            [results.as_mut_ptr().expose_provenance(), of_parts.as_mut_ptr().expose_provenance()];
        let overflowed = AtomicBool::new(false);
        self.scheduler.run(self.tasks.len(), &|number| {
            let own = self.tasks.results(number);
            // SAFETY: the tasks' ranges are disjoint, and lie within the results of all parts.
            let target = unsafe {
                match parts {
                    1 => Target::Finished(std::slice::from_raw_parts_mut(
                        (finished as *mut F::Output).add(own.start),
                        own.len(),
                    )),
                    _ => Target::Parts(std::slice::from_raw_parts_mut(
                        (unfinished as *mut F::Wide).add(own.start),
                        own.len(),
                    )),
                }
            };
            if overflows(|| task(number, target)).1 {
                overflowed.store(true, Relaxed);
            }
        });
        (parts > 1 && overflows(|| self.merge_parts(&mut of_parts, results)).1) | overflowed.into_inner()
    }

    /// Merges neighbours until one is left. An odd one out moves up as it is.
    #[inline(never)]
    fn merge_parts(&self, of_parts: &mut [F::Wide], results: &mut [F::Output]) {
        for distance in (0..self.tasks.parts.next_power_of_two().ilog2()).map(|power| results.len() << power) {
            for pair in of_parts.chunks_mut(2 * distance).filter(|pair| pair.len() > distance) {
                let (left, right) = pair.split_at_mut(distance);
                merge::<F>(left, &right[..results.len()]);
            }
        }
        self.fold.finish(&of_parts[..results.len()], results);
    }

    /// The result for the first `len` values, if the loops of `reduce` can give it.
    #[inline(always)]
    fn by_row(&self, values: &[F::Value], len: usize) -> Option<F::Wide> {
        let (reduce, row) = (self.row.as_ref()?, &values[..len]);
        // A call for each short row would otherwise leave the memory idle between rows.
        let next = row.as_ptr().cast::<u8>().wrapping_add(size_of_val(row).max(AHEAD));
        (0..size_of_val(row).min(AHEAD)).step_by(LINE).for_each(|at| prefetch(next.wrapping_add(at)));
        Some(reduce(row)).filter(|&result| F::accepts(result))
    }

    #[inline(always)]
    fn task<S: Lanes>(&self, number: usize, values: &[F::Value], mut target: Target<'_, F>) {
        let (fold, mut units) = (self.fold, self.tasks.units_of(number));
        let mut columns = Columns::new(fold, &self.tasks, self.unroll);
        let (mut batch, mut done) = (vec![F::Wide::zeroed(); BATCH + self.tasks.width], 0);
        loop {
            let mut filled = 0;
            while filled < BATCH
                && let Some(unit) = units.next()
            {
                let (values, results) = (&values[unit.start.min(values.len())..], &mut batch[filled..][..unit.width]);
                if self.tasks.has_few_values {
                    reduce_few(fold, values, &self.tasks.problem, results);
                } else if let Some(result) = self.by_row(values, unit.rows) {
                    results[0] = result;
                } else {
                    columns.reduce::<S>(values, unit.rows, results);
                }
                filled += unit.width;
            }
            match &mut target {
                _ if filled == 0 => return,
                Target::Parts(parts) => parts[done..][..filled].copy_from_slice(&batch[..filled]),
                Target::Finished(results) => fold.finish(&batch[..filled], &mut results[done..][..filled]),
            }
            done += filled;
        }
    }
}
