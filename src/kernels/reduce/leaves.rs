//! The compiled variants of the inner loop, and the choice among them.

use std::marker::PhantomData;

use super::fold::Fold;
use super::number::{Sealed, WideOf};
use super::settings::Settings;
use super::walk::{Leaves, ROW_BYTES, walk};
use crate::simd::{Lanes, WithLanes};

pub(super) const ACCUMULATORS: [usize; 5] = [1, 2, 4, 8, 16];
pub(super) const STREAMS: [usize; 3] = [1, 2, MOST_STREAMS];
pub(super) const MOST_STREAMS: usize = 4;

/// Reduces the leaf that both inputs are, given the unroll factor.
type One<T> = fn(&[T], &[T], usize) -> WideOf<T>;
/// Reduces a leaf of each stream, given the stride between them.
type Abreast<T> = fn(&[T], &[T], usize) -> [WideOf<T>; MOST_STREAMS];

/// The loops for one operation and configuration.
pub struct Loops<T: Sealed> {
    pub(super) one: One<T>,
    /// There is none for one stream.
    pub(super) abreast: Option<Abreast<T>>,
}

pub(super) fn choose<F: Fold>(settings: &Settings) -> Loops<F::Value> {
    Choice::<F>(settings, PhantomData).dispatch(settings.execution.isa)
}

struct Choice<'a, F>(&'a Settings, PhantomData<F>);

impl<F: Fold> WithLanes for Choice<'_, F> {
    type Output = Loops<F::Value>;

    fn with<S: Lanes>(self) -> Self::Output {
        // Portable code is slow to compile and rarely run, so it has one loop.
        if const { !S::FUSED } {
            return Loops { one: one::<S, F, 8>, abreast: None };
        }
        let Settings { accumulators, streams, .. } = *self.0;
        // A row has only so many vectors. `if const` keeps the variants that cannot be chosen from being compiled.
        let one: One<F::Value> = match accumulators {
            16.. if const { S::BYTES == 16 } => one::<S, F, 16>,
            8.. if const { S::BYTES <= 32 } => one::<S, F, 8>,
            4.. => one::<S, F, 4>,
            2.. => one::<S, F, 2>,
            _ => one::<S, F, 1>,
        };
        let abreast: Abreast<F::Value> = if streams > 2 { abreast::<S, F, MOST_STREAMS> } else { abreast::<S, F, 2> };
        Loops { one, abreast: (streams > 1).then_some(abreast) }
    }
}

fn one<S: Lanes, F: Fold, const ACCUMULATORS: usize>(
    a: &[F::Value],
    b: &[F::Value],
    unroll: usize,
) -> WideOf<F::Value> {
    S::enter(
        #[inline(always)]
        move |simd| F::leaf::<S, ACCUMULATORS>(simd, Leaves::new(a, b, 0), unroll),
    )
}

/// Memory sets the pace here, so there is one variant: whole rows, with as few accumulators as that allows.
fn abreast<S: Lanes, F: Fold, const N: usize>(
    a: &[F::Value],
    b: &[F::Value],
    stride: usize,
) -> [WideOf<F::Value>; MOST_STREAMS] {
    S::enter(
        #[inline(always)]
        move |simd| {
            let leaves = Leaves::<_, N>::new(a, b, stride);
            let all = if const { !F::ROUNDS } {
                walk::<S, F, 1, N>(simd, leaves, 1)
            } else if const { ROW_BYTES / S::BYTES == 4 } {
                walk::<S, F, 4, N>(simd, leaves, 1)
            } else if const { ROW_BYTES / S::BYTES == 8 } {
                walk::<S, F, 8, N>(simd, leaves, 1)
            } else {
                walk::<S, F, 16, N>(simd, leaves, 1)
            };
            let mut results = [Default::default(); MOST_STREAMS];
            for leaf in 0..N {
                results[leaf] = F::finish::<S>(all[leaf], leaves.values(leaf));
            }
            results
        },
    )
}
