//! A `[cuda]` kernel on the GPU's harness.

use super::super::argument::Argument;
use super::super::harness::{Buffer, REFERENCE_POISON, VARIANT_POISON, zeros};
use super::super::shared_answer;
use super::Cuda;
use super::launch::Launch;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::engine::measure::answer::Tolerance;
use crate::engine::measure::guarded::Side;
use crate::engine::measure::{Doubt, Failure};
use crate::kernels::gpu::harness::{Array, GpuContext, GpuHarness, GpuProblem, Launcher};
use crate::kernels::user::recipe::Recipe;
use crate::runtime::device::{Device, Function, Gpu, Image, Memory, Program, Span, Stream};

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

    /// Loads the code of `launches`, and fills its constant memory.
    fn launcher(&self, launches: &[Launch], device: &Device, config: &Config, image: &Image) -> Result<UserLauncher> {
        let Cuda { arguments, constants, .. } = &self.recipe.target;
        let geometries = launches.iter().map(|launch| launch.geometry(config)).collect::<Result<Vec<_>>>()?;
        let functions = Function::load_all(device, image, &geometries)?;
        let (mut words, mut sizes, mut arrays) = (Vec::new(), Vec::new(), 0..);
        for argument in arguments {
            words.push(argument.bits(config)?.map_or_else(|| Word::Array(arrays.next().unwrap_or(0)), Word::Scalar));
            sizes.push(if let Argument::Scalar { element, .. } = argument { element.size() } else { size_of::<u64>() });
        }
        for (function, launch) in functions.iter().zip(launches) {
            function.check_arguments(&launch.arguments.iter().map(|&index| sizes[index]).collect::<Vec<_>>())?;
        }
        for (variable, &index) in functions[0].variables(image)?.into_iter().zip(constants) {
            let bytes = match words[index] {
                Word::Array(array) => &self.buffers[array].pristine,
                Word::Scalar(bits) => &bits.to_le_bytes()[..sizes[index]].to_vec(),
            };
            if bytes.len() > variable.len() {
                let (name, given, room) = (arguments[index].name().unwrap_or_default(), bytes.len(), variable.len());
                return Err(Error::input(format!("{name} has {given} bytes, and its `__constant__` variable {room}")));
            }
            variable.part(0, bytes.len()).upload(bytes)?;
        }
        let words =
            launches.iter().map(|launch| launch.arguments.iter().map(|&index| words[index]).collect()).collect();
        Ok(UserLauncher { functions, words })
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
        let (Recipe { target, default, .. }, device) = (&self.recipe, context.device());
        let launches = target.reference.as_ref().unwrap_or(&target.launches);
        let image = context.compile(&target.program(launches, default, device.gpu()).map_err(Failure::build)?)?;
        let reference = self.launcher(launches, device, default, &image).map_err(Failure::build)?;
        let actual: Vec<_> = self.buffers.iter_mut().map(Buffer::output).collect();
        self.reset(arrays, REFERENCE_POISON)?;
        reference.launch(arrays).and_then(|()| context.device().finish()).map_err(Failure::crashed)?;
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
            is_output: array.intent.is_compared() || array.intent.is_restored(),
        });
        described.collect()
    }

    fn program(&self, config: &Config, gpu: &Gpu) -> Result<Program> {
        self.recipe.target.program(&self.recipe.target.launches, config, gpu)
    }

    fn load(&self, device: &Device, config: &Config, image: &Image) -> Result<Box<dyn Launcher>> {
        Ok(Box::new(self.launcher(&self.recipe.target.launches, device, config, image)?))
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

/// What a kernel gets for one argument.
#[derive(Clone, Copy)]
enum Word {
    Scalar(u64),
    /// The address of the array with this index.
    Array(usize),
}

struct UserLauncher {
    functions: Vec<Function>,
    /// The arguments of each function.
    words: Vec<Vec<Word>>,
}

impl Launcher for UserLauncher {
    fn functions(&self) -> &[Function] {
        &self.functions
    }

    fn launch(&self, arrays: &[Span]) -> Result<()> {
        let bits = |word: &Word| match *word {
            Word::Scalar(bits) => bits,
            Word::Array(index) => arrays[index].address(),
        };
        self.functions.iter().zip(&self.words).try_for_each(|(function, words)| {
            // SAFETY: the user declared the signature and the lengths. If they are wrong, only the worker crashes.
            unsafe { function.launch(Stream::DEFAULT, &words.iter().map(bits).collect::<Vec<_>>()) }
        })
    }
}
