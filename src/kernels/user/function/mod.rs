//! `[function]`: a C or C++ function in a shared library, called and timed inside a worker.

mod argument;
mod call;
pub(super) mod cuda;
mod element;
mod environment;
mod harness;
mod library;
mod metric;
mod open_mp;
mod shared_answer;
mod strict;
mod values;

use std::time::{Duration, Instant};

#[cfg(test)]
pub(super) use argument::KEYS as ARGUMENT_KEYS;
use argument::{Argument, Array, Intent, arrays};
use call::Call;
pub(super) use harness::FunctionHarness;

use super::file::{COMMON_KEYS, KernelFile};
use super::recipe::Target;
use crate::base::config::Config;
use crate::base::dtype::Dtype;
use crate::base::error::Result;
use crate::engine::measure::answer::Number;
use crate::engine::space::{Formula, Scope, Template};

pub(super) const KEYS: [&str; 6] = ["symbol", "library", "arguments", "returns", "reference", "expected"];

pub(super) struct Function {
    symbol: Template,
    pub library: Option<Template>,
    arguments: Vec<Argument>,
    /// The type of the value returned, if that is part of the answer.
    returns: Option<Dtype>,
    returns_real: bool,
    metrics: Vec<(String, metric::Output)>,
    /// The symbol, in the default's library, whose outputs are right.
    reference: Option<Template>,
    /// The value that the function must return.
    expected: Option<Number>,
    environment: Vec<(String, Template)>,
}

impl Target for Function {
    fn read(file: &KernelFile, scope: Scope) -> Result<Self> {
        let table = file.target()?;
        table.check_keys(&[&KEYS[..], &COMMON_KEYS].concat())?;
        let fixed = Scope { parameters: &[], ..scope };
        let library = table.optional("library", |item| Template::new(item, scope))?;
        if library.is_none() {
            table.require("build")?;
        }
        let mut arguments = Argument::read_all(table, scope, file.folder())?;
        let reals = arguments.iter().filter(|argument| argument.is_real()).count();
        Call::check_signature(arguments.len() - reals, reals)
            .map_err(|why| table.get("arguments").unwrap_or(table).error(why))?;
        let returns = table.get("returns").filter(|item| item.as_text() != Some("void"));
        let returns = returns.map(|item| Dtype::read(item, fixed)).transpose()?;
        let expected = table.optional("expected", |item| {
            let element = returns.ok_or_else(|| item.error("`expected` is the value returned, and needs `returns`"))?;
            element.number(&Formula::new(item, fixed)?.number(&Config::default())?).map_err(|why| item.error(why))
        })?;
        let metrics = metric::read(&file.root, &mut arguments, returns)?;
        let returns_metric = metrics.iter().any(|(_, output)| matches!(output, metric::Output::Returned(_)));
        let reference = table.optional("reference", |item| Template::new(item, fixed))?;
        Ok(Self {
            symbol: Template::new(table.require("symbol")?, scope)?,
            library,
            arguments,
            returns: returns.filter(|_| expected.is_some() || !returns_metric),
            returns_real: returns.is_some_and(Dtype::is_float),
            metrics,
            reference,
            expected,
            environment: table.optional("env", |table| environment::read(table, scope))?.unwrap_or_default(),
        })
    }

    fn compares_with_default(&self) -> bool {
        self.reference.is_none() && self.needs_reference()
    }

    fn has_answer(&self) -> bool {
        self.returns.is_some() || self.has(Intent::is_compared)
    }
}

impl Function {
    fn has(&self, wanted: impl Fn(Intent) -> bool) -> bool {
        arrays(&self.arguments).any(|array| wanted(array.intent))
    }

    /// Whether the file leaves some output without its expected value.
    fn needs_reference(&self) -> bool {
        arrays(&self.arguments).any(Array::lacks_expected) || self.returns.is_some() && self.expected.is_none()
    }

    /// The arrays that a dump may hold.
    pub(super) fn dump_names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.returns.iter().flat_map(|_| ["expected-returned", "actual-returned"].map(String::from)).collect();
        for array in arrays(&self.arguments) {
            let (is_filled, is_compared) = (array.intent.is_filled(), array.intent.is_compared());
            let kinds = [("input", is_filled), ("expected", is_compared), ("actual", is_compared)];
            names.extend(kinds.iter().filter(|(_, has)| *has).map(|(kind, _)| format!("{kind}-{}", array.name)));
        }
        names
    }

    /// Whether buffers are restored before every call, which is then timed on its own.
    fn restores(&self) -> bool {
        self.has(Intent::is_restored)
    }

    /// The parameters that the library, the symbol, the environment or the arguments depend on.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &str> {
        let arguments = self.arguments.iter().flat_map(Argument::mentions);
        self.library
            .iter()
            .chain([&self.symbol])
            .flat_map(Template::mentions)
            .chain(arguments)
            .chain(self.per_process())
    }

    /// The parameters that a process cannot change, since it has one environment and one set of arrays.
    pub(super) fn per_process(&self) -> impl Iterator<Item = &str> {
        let environment = self.environment.iter().flat_map(|(_, value)| value.mentions());
        environment.chain(arrays(&self.arguments).flat_map(Array::mentions))
    }

    /// The variables whose values may be passwords. One that is made only of parameters is reported anyway.
    pub(super) fn secrets(&self) -> Vec<(String, Template)> {
        let is_secret = |value: &Template| value.has_plain_text() || value.mentions().next().is_none();
        self.environment.iter().filter(|(_, value)| is_secret(value)).cloned().collect()
    }

    /// A function that does nothing, timed as this one is.
    pub(super) fn empty_call(&self) -> impl Fn() -> Option<Duration> {
        let (call, alone) = (Call::empty(), self.restores());
        // SAFETY: the empty function takes any arguments.
        move || unsafe { timed(&call, alone) }.1
    }
}

/// Returns the result of `call`, and its time if `alone` is set.
///
/// # Safety
/// As for [`Call::invoke`].
#[inline(always)]
unsafe fn timed(call: &Call, alone: bool) -> (u64, Option<Duration>) {
    let began = alone.then(Instant::now);
    // SAFETY: this function has the same contract as `invoke`.
    let returned = unsafe { call.invoke() };
    (returned, began.map(|began| began.elapsed()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::user::tests::recipe;

    #[test]
    fn the_stored_function_means_what_it_meant() {
        let recipe = recipe::<Function>("function.toml");
        let (function, default) = (&recipe.target, &recipe.default);
        let names = [Some(&function.symbol), function.reference.as_ref(), function.library.as_ref()];
        assert_eq!(
            names.map(|name| name.unwrap().text(default).unwrap()),
            ["twice", "twice_plainly", "{out}/twice.so"]
        );
        assert_eq!((function.returns, function.expected), (Some(Dtype::I32), Some(Number::Whole(1000))));
        let [(name, value)] = &function.environment[..] else { panic!("there is one variable") };
        assert_eq!((&**name, &*value.text(default).unwrap(), function.per_process().count()), ("TWICE_COUNT", "2", 0));
        assert_eq!(function.arguments[6].bits(default), Ok(Some(1000)));

        let [copy, values, doubled, indices, noise, spare] = arrays(&function.arguments).collect::<Vec<_>>()[..] else {
            panic!("there are six arrays")
        };
        assert!(
            [copy, values, doubled, spare].map(|array| array.intent)
                == [Intent::Out, Intent::In, Intent::InOut, Intent::Scratch]
        );
        let length = |array: &Array| array.length(default).unwrap();
        let filled = |array: &Array| array.filled(length(array));
        assert_eq!((copy.expected_bytes(), filled(values)), (Ok(Some(vec![7, 9])), Ok(vec![7, 9])));
        let pair = |value: i32| value.to_le_bytes().repeat(2);
        assert_eq!((filled(doubled), doubled.expected_bytes(), doubled.align), (Ok(pair(3)), Ok(Some(pair(6))), 64));
        assert_eq!(
            (filled(indices), noise.bytes(length(noise)), spare.bytes(length(spare))),
            (Ok(vec![0, 1, 2]), 1024, 800)
        );
        assert_eq!(std::collections::BTreeSet::from_iter(filled(noise).unwrap()), [5, 6].into());
    }
}
