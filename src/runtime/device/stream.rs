//! The queues of a GPU.

/// A queue of work on a GPU. Work on one stream runs in order.
///
/// **Not a stable interface.** [`Filter::enqueue`](crate::cuda::Filter::enqueue) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(pub(super) usize);

impl Stream {
    /// CUDA's legacy default stream.
    pub const DEFAULT: Self = Self(0);

    /// A stream that another library made, from the address in its `cudaStream_t` or `CUstream`.
    ///
    /// # Safety
    /// It must be a stream of the primary context of the GPU that it is used on, and must exist while it is used.
    pub unsafe fn from_raw(handle: usize) -> Self {
        Self(handle)
    }
}
