//! Three simple ways to do the z pass, for experiments to set beside the fused kernel. Production never runs them.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use crate::base::config::{Config, Named, Value};
use crate::base::error::{Error, Result};
use crate::engine::space::Parameter;
use crate::kernels::builtin::settings::given;
use crate::kernels::gauss3d::Gauss3d;
use crate::kernels::gauss3d::filter::Filter;
use crate::kernels::gauss3d::oracle::{Oracle, Term};
use crate::kernels::gauss3d::problem::Problem;
use crate::runtime::machine::{Allowance, Isa};
use crate::runtime::parallel::{PassTimer, Scheduler};
use crate::runtime::simd::{Buffer, Real, Simd, WithSimd};

/// A task of `columns` is at least this many values wide.
const COLUMN_TASK: usize = 4096;

/// The parameter that chooses among them.
const ALGORITHM: &str = "algorithm";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Algorithm {
    Fused,
    /// Adds one whole input plane after another to each output plane.
    Planes,
    /// Adds all the taps to `block` values of an output plane before it moves on.
    Blocks,
    /// Takes each such block through all the planes, so that its inputs are still in cache for the next.
    Columns,
}

impl Named for Algorithm {
    const NAMES: &[(Self, &str)] =
        &[(Self::Fused, "fused"), (Self::Planes, "planes"), (Self::Blocks, "blocks"), (Self::Columns, "columns")];
}

pub(super) fn parameter() -> Parameter {
    Parameter { name: ALGORITHM.into(), values: Algorithm::names().into_iter().map(Value::from).collect() }
}

/// The baseline that `config` asks for, if any, and its other parameters.
pub(super) fn split_algorithm(config: &Config) -> Result<(Option<Algorithm>, Config)> {
    let algorithm = config.get(ALGORITHM).map(|name| Algorithm::named(ALGORITHM, &name.to_string())).transpose()?;
    Ok((algorithm.filter(|algorithm| *algorithm != Algorithm::Fused), config.only(|name| name != ALGORITHM)))
}

pub(crate) struct Baseline {
    /// The production code for y and x, if they are filtered.
    in_plane: Option<Gauss3d>,
    /// The input planes and weights of each output plane.
    terms: Vec<Vec<Term>>,
    block: usize,
    /// Whether a task is some columns of every plane, and not one plane.
    by_columns: bool,
    isa: Isa,
    scheduler: Scheduler,
}

impl Baseline {
    pub(super) fn new(algorithm: Algorithm, problem: &Problem, config: &Config, allowance: &Allowance) -> Result<Self> {
        if problem.cval != 0.0 {
            return Err(Error::input("the simple algorithms need a cval of 0"));
        }
        let mut planar = problem.clone();
        planar.axes[0].filter = Filter::Identity;
        let (settings, _) = given(problem, config, allowance)?;
        let (oracle, [depth, height, width]) = (Oracle::new(problem), problem.volume("a simple algorithm")?);
        // `block` and the tiles are meant for the z pass, so y and x use the heuristic's values instead.
        let in_plane = planar.axes.iter().any(|axis| axis.filter != Filter::Identity);
        let plan = || {
            let (settings, origin) = given(&planar, &settings.execution.config(), allowance)?;
            Ok(Gauss3d::new(&planar, settings, origin, allowance))
        };
        Ok(Self {
            in_plane: in_plane.then(plan).transpose()?,
            terms: (0..depth).map(|z| oracle.terms(0, z).collect()).collect(),
            block: if algorithm == Algorithm::Planes { height * width } else { settings.block },
            by_columns: algorithm == Algorithm::Columns,
            isa: settings.execution.isa,
            scheduler: settings.execution.scheduler(allowance),
        })
    }

    pub(super) fn run(&self, input: &[f32], output: &mut [f32]) -> Result<()> {
        thread_local! {
            /// The result of the y and x passes. All variants share it, as they do the input and the output.
            static MIDDLE: RefCell<Option<Buffer>> = const { RefCell::new(None) };
        }
        let Some(plan) = &self.in_plane else { return self.along_z(input, output) };
        MIDDLE.with_borrow_mut(|kept| {
            kept.take_if(|middle| middle.values::<f32>().len() < input.len());
            let middle = kept.take().map_or_else(|| Buffer::new::<f32>(input.len()), Ok)?;
            let middle = &mut kept.insert(middle).values()[..input.len()];
            plan.run(input, middle)?;
            self.along_z(middle, output)
        })
    }

    fn along_z(&self, input: &[f32], output: &mut [f32]) -> Result<()> {
        let (area, block) = (input.len() / self.terms.len(), self.block);
        let width = if self.by_columns { COLUMN_TASK.next_multiple_of(block) } else { area };
        let mut tasks: Vec<Vec<Piece>> = Vec::new();
        for (plane, terms) in output.chunks_mut(area).zip(&self.terms) {
            for (number, output) in plane.chunks_mut(width).enumerate() {
                let piece = Piece { output, start: number * width, terms };
                match tasks.get_mut(number).filter(|_| self.by_columns) {
                    Some(task) => task.push(piece),
                    None => tasks.push(vec![piece]),
                }
            }
        }
        let tasks: Vec<_> = tasks.into_iter().map(Mutex::new).collect();
        self.scheduler.run(tasks.len(), &|task| {
            let (mut timer, pieces) =
                (PassTimer::start(), &mut tasks[task].lock().unwrap_or_else(PoisonError::into_inner));
            f32::dispatch(self.isa, Task { input, area, pieces, block });
            timer.lap("z");
        });
        Ok(())
    }
}

/// The values of an output plane from `start` on.
struct Piece<'a> {
    output: &'a mut [f32],
    start: usize,
    terms: &'a [Term],
}

/// A task processes one block of each piece in turn, and then moves on to the next block.
struct Task<'a, 'b> {
    input: &'a [f32],
    area: usize,
    pieces: &'a mut [Piece<'b>],
    block: usize,
}

impl WithSimd<f32> for Task<'_, '_> {
    type Output = ();

    /// Plain loops, which the compiler vectorises for the instruction set.
    fn with<S: Simd<f32>>(self) {
        let Self { input, area, pieces, block } = self;
        let width = pieces[0].output.len();
        S::enter(
            #[inline(always)]
            |_| {
                for offset in (0..width).step_by(block) {
                    for Piece { output, start, terms } in &mut *pieces {
                        let sums = &mut output[offset..width.min(offset + block)];
                        sums.fill(0.0);
                        for &(plane, weight) in *terms {
                            let Some(plane) = plane else { continue };
                            let (weight, values) = (weight as f32, &input[plane * area + *start + offset..]);
                            for (sum, value) in sums.iter_mut().zip(values) {
                                *sum = if S::FUSED { weight.mul_add(*value, *sum) } else { weight * value + *sum };
                            }
                        }
                    }
                }
            },
        );
    }
}
