//! A function's buffers, with the checks that each variant must pass.

use std::path::PathBuf;
use std::time::Duration;

use super::argument::{Argument, Array, Intent, arrays};
use super::call::Call;
use super::open_mp::OpenMp;
use super::{Function, environment, library, shared_answer, strict, timed};
use crate::base::config::Config;
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::engine::kernel::WorkerSpec;
use crate::engine::measure::answer::{Number, Rounding, Tolerance};
use crate::engine::measure::guarded::{Guarded, Side};
use crate::engine::measure::strict::{Dump, NAN_POISON, Strictness, check_elements};
use crate::engine::measure::{Doubt, Failure, Harness, Kernel, Metrics, process_tree, reference};
use crate::kernels::user::recipe::Recipe;

/// Integers have no NaN, so the variant and the reference get different poisons. Unwritten outputs then disagree.
pub(super) const VARIANT_POISON: u8 = 0xa5;
pub(super) const REFERENCE_POISON: u8 = 0x5a;
/// Once an integer array's right bytes are known, its poison is those bytes with this bit flipped.
const KNOWN_POISON: u8 = 0x80;
const UNWRITTEN: &str = "was not written, or was computed from memory that was not";

pub(crate) struct FunctionHarness {
    pub(super) recipe: Recipe<Function>,
    pub(super) spec: WorkerSpec,
    pub(super) buffers: Vec<Buffer>,
    restores: bool,
    pub(super) returned: u64,
    /// Whether `verify` has called a variant, so that there are outputs to dump.
    pub(super) has_run: bool,
    /// The right value to return. It is learnt when first needed: a process that only times has no use for it.
    reference: Option<u64>,
}

pub(super) struct Buffer {
    pub array: Array,
    pub length: usize,
    pub memory: Guarded,
    /// The initial bytes of an input array.
    pub pristine: Vec<u8>,
    /// The bytes that the array must start with after a call, once they are known.
    pub expected: Option<Vec<u8>>,
    /// The rounding error allowed around `expected`. It is computed when first needed.
    rounding: Option<Rounding>,
}

impl FunctionHarness {
    /// The end of each array touches a guard page, unless `spec` names the other side.
    pub(crate) fn new(mut recipe: Recipe<Function>, spec: &WorkerSpec) -> Result<Self> {
        let function = &recipe.target;
        environment::enter(&function.environment, &spec.per_process)?;
        let varying = function.environment.iter().filter(|(_, value)| value.mentions().next().is_some());
        recipe.builds.withheld = varying.map(|(name, _)| name.clone()).collect();
        let buffers = Buffer::all(&function.arguments, &spec.per_process, spec.guard.unwrap_or(Side::End))?;
        let (restores, spec) = (function.restores(), spec.clone());
        Ok(Self { recipe, spec, buffers, restores, returned: 0, has_run: false, reference: None })
    }

    /// The variant's library, and the folder of its build.
    fn library(&self, config: &Config) -> Result<(PathBuf, PathBuf), Failure> {
        let out = self.recipe.builds.built(config)?;
        let library = match &self.recipe.target.library {
            Some(path) => self.recipe.file.folder().join(path.expand(config, &out).map_err(Failure::build)?),
            None => library::find(&out)?,
        };
        Ok((library, out))
    }

    fn call(&mut self, symbol: &str, config: &Config) -> Result<Call, Failure> {
        let (library, out) = self.library(config)?;
        let address = library::load(&library, &out, symbol)?;
        let mut pointers =
            self.buffers.iter_mut().map(|buffer| buffer.memory.bytes().as_mut_ptr().expose_provenance() as u64);
        let bits = |argument: &Argument| {
            Ok((argument.bits(config)?.or_else(|| pointers.next()).unwrap_or(0), argument.is_real()))
        };
        let arguments =
            self.recipe.target.arguments.iter().map(bits).collect::<Result<Vec<_>>>().map_err(Failure::build)?;
        Ok(Call::new(address, &arguments, self.recipe.target.returns_real))
    }

    /// The value that the function must return, if any. The first call runs the reference, which also sets the arrays'
    /// expected values.
    pub(super) fn expected_return(&mut self) -> Result<Option<(Dtype, Number)>, Failure> {
        let returned = self.reference.map_or_else(|| self.learn_answer(), Ok)?;
        self.reference = Some(returned);
        Ok(self.recipe.target.returns.map(|element| (element, element.of_bits(returned))))
    }

    /// Sets the arrays' expected values, and gives the bits of the value to return.
    fn learn_answer(&mut self) -> Result<u64, Failure> {
        let (shared, is_side) = (self.recipe.answer_path(), self.recipe.baseline.is_some());
        let is_other = self.spec.per_process != self.spec.per_process_of(&self.recipe.default);
        let needs_reference = self.recipe.target.needs_reference();
        if is_other && needs_reference && !shared.exists() {
            shared_answer::ask_default(self)?;
        }
        if is_other && needs_reference || is_side && shared.exists() {
            return shared_answer::read(&shared, &mut self.buffers);
        }
        let returned = if needs_reference { self.run_reference()? } else { 0 };
        let Function { returns, expected, .. } = self.recipe.target;
        let returned = returns.zip(expected).map_or(returned, |(element, expected)| element.bits(expected));
        if is_side || needs_reference && !self.spec.per_process.is_empty() {
            shared_answer::write(&shared, &self.buffers, returned)?;
        }
        Ok(returned)
    }

    /// Runs the reference for the outputs that no file gives, and leaves the buffers as they were.
    fn run_reference(&mut self) -> Result<u64, Failure> {
        let (function, default) = (&self.recipe.target, self.recipe.default.clone());
        let (is_named, symbol) =
            (function.reference.is_some(), function.reference.as_ref().unwrap_or(&function.symbol));
        let call = self.call(&symbol.text(&default).map_err(Failure::build)?, &default)?;
        let actual: Vec<_> = self.buffers.iter_mut().map(Buffer::output).collect();
        self.buffers.iter_mut().for_each(|buffer| buffer.reset(REFERENCE_POISON));
        OpenMp::reset();
        // SAFETY: the user declared the signature and the lengths. If they are wrong, only the worker crashes.
        let invoke = || unsafe { call.invoke() };
        let returned = if is_named { reference::run(invoke) } else { invoke() };
        process_tree::end_if_forked();
        for (buffer, actual) in self.buffers.iter_mut().zip(actual) {
            buffer.check_untouched().map_err(|failure| failure.within("the reference"))?;
            buffer.learn(actual);
        }
        Ok(returned)
    }
}

impl Kernel for FunctionHarness {
    type Variant = Call;

    fn build(&mut self, config: &Config) -> Result<Call, Failure> {
        self.call(&self.recipe.target.symbol.text(config).map_err(Failure::build)?, config)
    }

    fn poison(&mut self) {
        self.buffers.iter_mut().for_each(|buffer| buffer.reset(VARIANT_POISON));
    }

    fn prepare(&mut self) {
        process_tree::end_strays();
        OpenMp::reset();
    }

    fn run(&mut self, call: &Call) -> Result<Option<Duration>, Failure> {
        if self.restores {
            for buffer in self.buffers.iter_mut().filter(|buffer| buffer.array.intent.is_restored()) {
                buffer.memory.bytes().copy_from_slice(&buffer.pristine);
            }
        }
        // SAFETY: the user declared the signature and the lengths. If they are wrong, only the worker crashes.
        let (returned, time) = unsafe { timed(call, self.restores) };
        self.returned = returned;
        Ok(time)
    }

    fn check(&mut self) -> Result<(), Failure> {
        self.buffers.iter_mut().try_for_each(Buffer::check_untouched)?;
        let expected = self.expected_return()?;
        let (tolerance, has_oracle) = (&self.recipe.tolerance, self.recipe.target.reference.is_some());
        self.buffers.iter_mut().try_for_each(|buffer| buffer.check_output(tolerance, has_oracle))?;
        let Some((element, expected)) = expected else { return Ok(()) };
        let actual = element.of_bits(self.returned);
        if tolerance.agree(actual, expected, Rounding::of(element.size(), std::iter::once(expected))) {
            Ok(())
        } else {
            Err(Failure::wrong(format!("the value returned {}", Tolerance::mismatch(actual, expected))))
        }
    }

    fn check_elsewhere(&mut self, config: &Config) -> Result<(), Failure> {
        self.recipe.check_elsewhere(config, |recipe| {
            let sizes = recipe.problem.iter().map(|(name, value)| (name, value.to_string())).collect();
            Self::new(recipe, &self.spec.with_problem(sizes))
        })
    }
}

impl Harness for FunctionHarness {
    fn compile(&mut self, configs: &[Config], timeout: Option<Duration>) -> Result<(), Failure> {
        self.recipe.compile(configs, timeout)
    }

    fn metrics(&mut self) -> Result<Metrics, Failure> {
        let metrics = self.recipe.target.metrics.iter();
        metrics
            .map(|(name, output)| Ok((name.clone(), output.value(name, &mut self.buffers, self.returned)?)))
            .collect()
    }

    fn tolerance(&mut self) -> Option<&mut Tolerance> {
        Some(&mut self.recipe.tolerance)
    }

    fn doubt(&mut self) -> Option<Doubt> {
        let returned = self.expected_return().ok()?.map(|(_, number)| number);
        zeros(&self.buffers, returned)
    }

    fn code_bytes(&mut self, config: &Config) -> Option<u64> {
        library::code_bytes(&self.library(config).ok()?.0, &self.recipe.target.symbol.text(config).ok()?)
    }

    fn verify_strictly(&mut self, config: &Config, strictness: Strictness) -> Result<(), Failure> {
        strict::verify(self, config, strictness)
    }

    fn share_answer(&mut self) -> Result<(), Failure> {
        self.expected_return().map(drop)
    }

    fn dump(&mut self, dump: &mut Dump) -> Result<()> {
        strict::dump(self, dump)
    }
}

/// Returns `Doubt::Zeros` if every expected value, in `buffers` and in `returned`, is zero.
pub(super) fn zeros(buffers: &[Buffer], returned: Option<Number>) -> Option<Doubt> {
    let has_outputs = returned.is_some() || buffers.iter().any(|buffer| buffer.expected.is_some());
    let mut numbers = buffers.iter().flat_map(Buffer::expected_numbers).chain(returned);
    (has_outputs && numbers.all(Number::is_zero)).then_some(Doubt::Zeros)
}

impl Buffer {
    /// A buffer for each array, with the length that `config` gives it.
    pub(super) fn all(arguments: &[Argument], config: &Config, side: Side) -> Result<Vec<Self>> {
        arrays(arguments).map(|array| Self::new(array, array.length(config)?, side)).collect()
    }

    fn new(array: &Array, length: usize, side: Side) -> Result<Self> {
        let pristine = if array.intent.is_filled() { array.filled(length)? } else { Vec::new() };
        let expected = array.expected_bytes()?;
        let memory = Guarded::new(&array.name, array.bytes(length), array.align, side)?;
        let mut buffer = Self { array: array.clone(), length, memory, pristine, expected, rounding: None };
        buffer.reset(VARIANT_POISON);
        Ok(buffer)
    }

    /// The array without its padding.
    pub(super) fn used(&mut self) -> &[u8] {
        &self.memory.bytes()[..self.array.bytes(self.array.used(self.length))]
    }

    /// Restores an input's initial values, and poisons any other array.
    pub(super) fn reset(&mut self, poison: u8) {
        let bytes = self.memory.bytes();
        match &self.expected {
            _ if self.array.intent.is_filled() => bytes.copy_from_slice(&self.pristine),
            _ if self.array.element.is_float() => bytes.fill(NAN_POISON),
            Some(expected) => {
                bytes[expected.len()..].fill(poison);
                bytes.iter_mut().zip(expected).for_each(|(byte, right)| *byte = right ^ KNOWN_POISON);
            }
            None => bytes.fill(poison),
        }
    }

    fn expected_numbers(&self) -> impl Iterator<Item = Number> + Clone {
        let element = self.array.element;
        self.expected.as_deref().unwrap_or_default().chunks_exact(element.size()).map(move |bytes| element.load(bytes))
    }

    /// A copy of the variant's output, which [`Self::learn`] puts back after the reference has overwritten it.
    pub(super) fn output(&mut self) -> Option<Vec<u8>> {
        self.array.intent.is_compared().then(|| self.memory.bytes().to_vec())
    }

    /// Stores the reference's output as the expected values, unless the file gives them. Then puts `output` back.
    pub(super) fn learn(&mut self, output: Option<Vec<u8>>) {
        if let Some(output) = output {
            self.expected = self.expected.take().or_else(|| Some(self.used().to_vec()));
            self.memory.bytes().copy_from_slice(&output);
        }
    }

    pub(super) fn check_untouched(&mut self) -> Result<(), Failure> {
        let Array { ref name, element, intent, .. } = self.array;
        self.memory.check_margins()?;
        if intent != Intent::In || self.memory.bytes() == self.pristine {
            return Ok(());
        }
        let (now, before) = (&*self.memory.bytes(), &self.pristine);
        let changed = |index| element.at(now, index) != element.at(before, index);
        let fault = |index| {
            format!("from {} to {}", element.load(element.at(before, index)), element.load(element.at(now, index)))
        };
        check_elements(name, &[self.length], changed, fault).map_err(|Failure { detail, .. }| {
            Failure::wrong(format!("it changed its input {detail}; if it is meant to, make the intent \"in-out\""))
        })
    }

    /// Checks the output. A NaN passes only where a separate reference (`has_oracle`) or the file expects one.
    pub(super) fn check_output(&mut self, tolerance: &Tolerance, has_oracle: bool) -> Result<(), Failure> {
        let Some(expected) = &self.expected else { return Ok(()) };
        let rounding =
            self.rounding.unwrap_or_else(|| Rounding::of(self.array.element.size(), self.expected_numbers()));
        self.rounding = Some(rounding);
        let (element, trusted, actual) =
            (self.array.element, has_oracle || self.array.expected.is_some(), &*self.memory.bytes());
        let pair = |index| [actual, expected].map(|bytes| element.load(element.at(bytes, index)));
        let is_poison = |index| element.is_float() && element.at(actual, index).iter().all(|&byte| byte == NAN_POISON);
        // Unlike the NaN poison, an integer poison could also be a real result, so it is only a hint.
        let is_like_poison = |index| {
            let [actual, expected] = [actual, expected].map(|bytes| element.at(bytes, index));
            let is_flipped = actual.iter().zip(expected).all(|(byte, right)| byte ^ right == KNOWN_POISON);
            !(element.is_float() || self.array.intent.is_filled())
                && (is_flipped || actual.iter().all(|&byte| byte == VARIANT_POISON))
        };
        let is_wrong = |index| {
            let [actual, expected] = pair(index);
            let both_nan = actual.real().is_nan() && expected.real().is_nan();
            !(tolerance.agree(actual, expected, rounding) || trusted && both_nan && !is_poison(index))
        };
        check_elements(&self.array.name, &[self.array.used(self.length)], is_wrong, |index| match pair(index) {
            [_, expected] if is_poison(index) && expected.real().is_nan() => UNWRITTEN.into(),
            [_, expected] if is_poison(index) => format!("{UNWRITTEN}; it should be {expected}"),
            [actual, expected] if is_like_poison(index) => {
                format!("was probably not written: it is {actual}, its poison, and should be {expected}")
            }
            [actual, expected] if actual.real().is_nan() => format!("is NaN, not {expected}"),
            [actual, expected] => Tolerance::mismatch(actual, expected),
        })
    }
}
