//! Users' own kernels: a command, a C function or a CUDA kernel that a TOML file describes.

mod builds;
mod command;
mod compilers;
mod file;
mod function;
mod launch;
mod objective;
mod provenance;
mod reach;
mod recipe;
mod sizes;
mod sources;
mod spec;
mod step;
mod t1;
#[cfg(test)]
mod tests;
mod workload;

pub(crate) use file::KernelFile;
pub(crate) use provenance::is_compiler;
