//! `[cuda]`: a function that runs on a GPU. Its arguments, and the checks of its arrays, are those of `[function]`.

use std::path::{Path, PathBuf};

use super::argument::{self, Argument, arrays};
use super::harness::{Buffer, REFERENCE_POISON, VARIANT_POISON, zeros};
use super::shared_answer;
use crate::base::config::{Config, Value};
use crate::base::document::Source;
use crate::base::error::{Error, Result};
use crate::engine::measure::answer::Tolerance;
use crate::engine::measure::guarded::Side;
use crate::engine::measure::{Doubt, Failure};
use crate::engine::space::{Formula, Scope, Template};
use crate::kernels::gpu::harness::{Array, GpuContext, GpuHarness, GpuProblem, Launcher, MARGIN};
use crate::kernels::user::file::KernelFile;
use crate::kernels::user::recipe::{Recipe, Target};
use crate::runtime::device::{Device, Function, Geometry, Gpu, Image, Memory, Program, Span};

pub(crate) const KEYS: [&str; 13] = [
    "source",
    "symbol",
    "reference",
    "options",
    "grid",
    "block",
    "shared_bytes",
    "arguments",
    "sources",
    "build_jobs",
    "timeout",
    "rtol",
    "atol",
];

pub(crate) struct Cuda {
    file: String,
    source: String,
    symbol: Template,
    /// The reference kernel, whose outputs are taken as right. It is compiled and launched with the default's settings.
    reference: Option<Template>,
    options: Vec<Template>,
    grid: Vec<Formula>,
    block: Vec<Formula>,
    shared: Option<Formula>,
    arguments: Vec<Argument>,
}

impl Target for Cuda {
    fn read(file: &KernelFile, scope: Scope) -> Result<Self> {
        let (table, folder) = (file.target()?, file.folder());
        table.check_keys(&KEYS)?;
        if let Some((_, item)) = file.root.entries_of("metrics")?.first() {
            return Err(item.error("a [cuda] kernel has only the metrics that need no entry here, such as `error`"));
        }
        let fixed = Scope { parameters: &[], ..scope };
        let sides = |key: &str| match table.require(key)?.items() {
            sides @ ([_] | [_, _] | [_, _, _]) => sides.iter().map(|side| Formula::new(side, scope)).collect(),
            _ => Err(table.require(key)?.error(format!("`{key}` has one to three sides: x, y and z"))),
        };
        let arguments = Argument::read_all(table, scope, folder)?;
        for (argument, item) in arguments.iter().zip(table.items_of("arguments")) {
            if matches!(argument, Argument::Array(array) if array.align > MARGIN) {
                return Err(item.error(format!("on a GPU, `align` is at most {MARGIN}")));
            }
        }
        let file = table.require("source")?;
        Ok(Self {
            file: file.text()?.into(),
            source: file.read(|name| Source::read(&folder.join(name)))?.text,
            symbol: Template::new(table.require("symbol")?, scope)?,
            reference: table.optional("reference", |item| Template::new(item, fixed))?,
            options: table
                .items_of("options")
                .iter()
                .map(|item| Template::argument(item, scope))
                .collect::<Result<_>>()?,
            grid: sides("grid")?,
            block: sides("block")?,
            shared: table.optional("shared_bytes", |item| Formula::of_size(item, scope))?,
            arguments,
        })
    }

    fn compares_with_default(&self) -> bool {
        self.reference.is_none() && arrays(&self.arguments).any(argument::Array::lacks_expected)
    }

    fn has_answer(&self) -> bool {
        arrays(&self.arguments).any(|array| array.intent.is_compared())
    }
}

impl Cuda {
    /// The parameters that a process cannot change, since it has one set of arrays.
    pub(crate) fn per_process(&self) -> impl Iterator<Item = &str> {
        arrays(&self.arguments).flat_map(argument::Array::mentions)
    }

    /// Whether the kernel may use `parameter`. Included files are not read, so any `#include "..."` counts as a use.
    pub(crate) fn uses(&self, parameter: &str) -> bool {
        let formulas = self.grid.iter().chain(&self.block).chain(&self.shared).flat_map(Formula::mentions);
        let formulas = formulas.chain(self.arguments.iter().flat_map(Argument::mentions));
        let mut mentions = self.options.iter().chain([&self.symbol]).flat_map(Template::mentions).chain(formulas);
        mentions.any(|name| name == parameter)
            || [&parameter.to_uppercase(), "#include \""].iter().any(|word| self.source.contains(word))
    }

    fn geometry(&self, config: &Config) -> Result<Geometry> {
        let count = |formula: &Formula| formula.count(config);
        let sides = |formulas: &[Formula]| {
            let side = |axis: usize| formulas.get(axis).map_or(Ok(1), count);
            Ok::<_, Error>([side(0)?, side(1)?, side(2)?])
        };
        let shared_bytes = self.shared.as_ref().map_or(Ok(0), count)?;
        Ok(Geometry { grid: sides(&self.grid)?, block: sides(&self.block)?, shared_bytes })
    }
}

fn include(folder: PathBuf) -> String {
    format!("--include-path={}", folder.display())
}

/// NVRTC comes without headers such as `cuda_fp16.h`. From CUDA 13, those of libcu++ and CUB are in `cccl`.
fn toolkit_headers() -> impl Iterator<Item = PathBuf> {
    let home = std::env::var_os("CUDA_HOME").filter(|home| !home.is_empty()).unwrap_or("/usr/local/cuda".into());
    ["include", "include/cccl"].into_iter().map(move |name| Path::new(&home).join(name)).filter(|path| path.is_dir())
}

/// A harness for the variants whose arrays have the lengths that `config` gives.
pub(crate) fn harness(recipe: Recipe<Cuda>, config: &Config) -> Result<GpuHarness> {
    let scratch = recipe.builds.scratch.clone();
    GpuHarness::new(UserGpuProblem::boxed(recipe, config)?, &scratch)
}

struct UserGpuProblem {
    recipe: Recipe<Cuda>,
    /// The host's copy of each array, in which it is poisoned and checked.
    buffers: Vec<Buffer>,
    /// Whether the arrays' lengths may differ from the default's.
    has_own_lengths: bool,
}

impl UserGpuProblem {
    fn boxed(recipe: Recipe<Cuda>, config: &Config) -> Result<Box<dyn GpuProblem>> {
        let buffers = Buffer::all(&recipe.target.arguments, config, Side::End)?;
        let has_own_lengths = recipe.target.per_process().any(|name| config.get(name) != recipe.default.get(name));
        Ok(Box::new(Self { recipe, buffers, has_own_lengths }))
    }

    fn reset(&mut self, arrays: &[Span], poison: u8) -> Result<(), Failure> {
        self.buffers.iter_mut().zip(arrays).try_for_each(|(buffer, span)| {
            buffer.reset(poison);
            span.upload(buffer.memory.bytes()).map_err(Failure::crashed)
        })
    }

    fn fetch(&mut self, arrays: &[Span]) -> Result<(), Failure> {
        self.buffers.iter_mut().zip(arrays).try_for_each(|(buffer, span)| {
            span.download(buffer.memory.bytes()).map_err(Failure::crashed)?;
            buffer.check_untouched()
        })
    }

    /// Runs the reference to get the right outputs, and then puts the variant's outputs back in the host's copies.
    fn run_reference(&mut self, context: &GpuContext, arrays: &[Span]) -> Result<(), Failure> {
        let default = &self.recipe.default;
        let mut program = self.program(default, context.device().gpu()).map_err(Failure::build)?;
        if let Some(reference) = &self.recipe.target.reference {
            program.kernels = vec![reference.text(default).map_err(Failure::build)?];
        }
        let reference = context.load(self, &program, default)?;
        let actual: Vec<_> = self.buffers.iter_mut().map(Buffer::output).collect();
        self.reset(arrays, REFERENCE_POISON)?;
        reference.launcher.launch(arrays).and_then(|()| context.device().finish()).map_err(Failure::crashed)?;
        self.fetch(arrays)?;
        self.buffers.iter_mut().zip(actual).for_each(|(buffer, actual)| buffer.learn(actual));
        Ok(())
    }

    /// Runs the reference on arrays of its own, which have the default's lengths.
    fn run_reference_apart(&mut self, context: &GpuContext) -> Result<(), Failure> {
        let buffers =
            Buffer::all(&self.recipe.target.arguments, &self.recipe.default, Side::End).map_err(Failure::build)?;
        let allocate = |buffer: &Buffer| Memory::new(context.device(), buffer.array.bytes(buffer.length));
        let memory = buffers.iter().map(allocate).collect::<Result<Vec<_>>>().map_err(Failure::build)?;
        let own = std::mem::replace(&mut self.buffers, buffers);
        let ran = self.run_reference(context, &memory.iter().map(Memory::span).collect::<Vec<_>>());
        let buffers = std::mem::replace(&mut self.buffers, own);
        self.buffers.iter_mut().zip(buffers).for_each(|(own, reference)| own.expected = reference.expected);
        ran
    }
}

impl GpuProblem for UserGpuProblem {
    fn arrays(&mut self) -> Vec<Array<'_>> {
        let described = self.buffers.iter().map(|Buffer { array, length, pristine, .. }| Array {
            name: &array.name,
            bytes: array.bytes(*length),
            input: array.intent.is_filled().then_some(pristine),
            is_output: array.intent.is_compared(),
        });
        described.collect()
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        let Cuda { file, source, symbol, options, .. } = &self.recipe.target;
        self.recipe.target.geometry(config)?.check(gpu)?;
        let folder = self.recipe.file.folder();
        // Use an absolute path, or NVRTC would look for headers in the current folder first.
        let path = folder.join(file);
        let mut program = Program::new(&path.to_string_lossy(), source, &[&symbol.text(config)?]);
        let folders = [crate::base::files::folder_of(&path).to_owned(), folder.into()];
        program.options = folders.map(include).into();
        program.options.extend(options.iter().map(|option| option.texts(config)).collect::<Result<Vec<_>>>()?.concat());
        program.options.extend(toolkit_headers().map(include));
        program.options.retain(|option| !option.is_empty());
        Ok(config.iter().fold(program, |program, (name, value)| match *value {
            Value::Bool(switch) => program.define(name, u8::from(switch)),
            _ => program.define(name, value),
        }))
    }

    fn load(&self, device: &Device, config: &Config, image: &Image) -> Result<Box<dyn Launcher>> {
        let function = Function::load(device, image, [self.recipe.target.geometry(config)?])?;
        let described = self.recipe.target.arguments.iter().map(|argument| {
            let size = if let Argument::Scalar { element, .. } = argument { element.size() } else { size_of::<u64>() };
            Ok((argument.bits(config)?, size))
        });
        let (scalars, sizes): (Vec<_>, Vec<_>) = described.collect::<Result<_>>()?;
        function[0].check_arguments(&sizes)?;
        Ok(Box::new(UserLauncher { function, scalars }))
    }

    fn poison(&mut self, arrays: &[Span]) -> Result<(), Failure> {
        self.reset(arrays, VARIANT_POISON)
    }

    /// The reference runs after the first variant, so that the variant cannot find the reference's results on the GPU.
    fn check(&mut self, context: &GpuContext, arrays: &[Span]) -> Result<(), Failure> {
        self.fetch(arrays)?;
        let shared = self.recipe.baseline.is_some().then(|| self.recipe.answer_path());
        if let Some(shared) = shared.as_ref().filter(|shared| shared.exists()) {
            shared_answer::read(shared, &mut self.buffers)?;
        } else if self.buffers.iter().any(|buffer| buffer.array.intent.is_compared() && buffer.expected.is_none()) {
            let is_other = self.recipe.target.reference.is_some();
            let ran = if self.has_own_lengths {
                self.run_reference_apart(context)
            } else {
                self.run_reference(context, arrays)
            };
            ran.map_err(|fault| if is_other { fault.within("the reference") } else { fault })?;
        }
        shared.iter().try_for_each(|shared| shared_answer::write(shared, &self.buffers, 0))?;
        let (tolerance, has_oracle) = (&self.recipe.tolerance, self.recipe.target.reference.is_some());
        self.buffers.iter_mut().try_for_each(|buffer| buffer.check_output(tolerance, has_oracle))
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.recipe.tolerance)
    }

    fn doubt(&self) -> Option<Doubt> {
        zeros(&self.buffers, None)
    }

    fn elsewhere(&self, config: &Config) -> Result<Vec<(String, Box<dyn GpuProblem>)>> {
        let sizes = |recipe: &Recipe<Cuda>| recipe.file.sizes(&recipe.problem).to_string();
        self.recipe
            .awkward_recipes_for(config)?
            .into_iter()
            .map(|recipe| Ok((sizes(&recipe), Self::boxed(recipe, config)?)))
            .collect()
    }
}

struct UserLauncher {
    function: [Function; 1],
    /// The bits of each argument that is not an array.
    scalars: Vec<Option<u64>>,
}

impl Launcher for UserLauncher {
    fn functions(&self) -> &[Function] {
        &self.function
    }

    fn launch(&self, arrays: &[Span]) -> Result<()> {
        let mut addresses = arrays.iter().map(|span| span.address());
        let arguments: Vec<_> = self.scalars.iter().filter_map(|bits| bits.or_else(|| addresses.next())).collect();
        // SAFETY: the user declared the signature and the lengths. If they are wrong, only the worker crashes.
        unsafe { self.function[0].launch(&arguments) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_cuda_kernel_means_what_it_meant() {
        let Recipe { target: cuda, default, builds, tolerance, .. } =
            crate::kernels::user::tests::recipe::<Cuda>("cuda.toml");
        let Geometry { grid, block, shared_bytes } = cuda.geometry(&default).unwrap();
        assert_eq!((grid, block, shared_bytes), ([8, 1, 1], [128, 1, 1], 1024));
        let texts = [&cuda.symbol, cuda.reference.as_ref().unwrap(), &cuda.options[0]];
        assert_eq!(texts.map(|text| text.text(&default).unwrap()), ["twice<128>", "twice_plainly", "-DN=1000"]);
        assert_eq!((builds.jobs, tolerance.rtol, tolerance.atol), (2, Some(0.0), Some(1e-6)));
        assert!(cuda.source.contains("__global__") && cuda.has_answer() && !cuda.compares_with_default());
    }
}
