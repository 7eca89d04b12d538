//! Flags that several commands share.

use std::ffi::OsStr;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, TypedValueParser, ValueParser};

use super::values::List;
use crate::config::Named;
use crate::error::Error;
use crate::workflows::Processor;

#[derive(Args, Clone)]
pub(super) struct CacheFolder {
    /// The cache's folder [default: AUTOTUNE_CACHE, else autotune in your data folder]
    #[arg(long, value_name = "DIR", help_heading = "Common")]
    pub cache: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Device {
    /// Where the kernel runs; cuda is the first GPU that CUDA_VISIBLE_DEVICES shows
    #[arg(long, default_value = "cpu", help_heading = "Problem", value_parser = offering::<Processor, _>(processor))]
    pub device: Processor,
}

/// The nearest name to `gpu` is the wrong one.
fn processor(text: &str) -> Result<Processor, Error> {
    Processor::named("device", text).map_err(|_| Error::input("a device is cpu or cuda"))
}

#[derive(Args)]
pub(super) struct Sizes {
    /// A size in the [problem] of your kernel, as in n=1024; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignments)]
    set: Vec<List<(String, String)>>,
}

impl Sizes {
    pub(super) fn into_pairs(self) -> Vec<(String, String)> {
        self.set.into_iter().flat_map(|list| list.0).collect()
    }
}

/// `n=4,m=8` is two sizes, and `shape=4,8` is one.
fn assignments(text: &str) -> Result<List<(String, String)>, &'static str> {
    let pair = |text: &str| text.split_once('=').map(|(name, value)| (name.trim().into(), value.into()));
    let pairs = text.split(',').map(pair).collect::<Option<_>>().or_else(|| Some(vec![pair(text)?]));
    pairs.map(List).ok_or("it is not of the form name=value")
}

/// Reads one of the names of `T`; `what` is the kind of thing, for the error.
pub(super) fn one_of<T: Named + Send + Sync>(what: &'static str) -> ValueParser {
    offering::<T, _>(move |text: &str| T::named(what, text))
}

/// The same for a type of number, which may also be spelt as in NumPy.
pub(super) fn dtype<T: Named + Send + Sync>() -> ValueParser {
    offering::<T, _>(|text: &str| {
        let short = text.to_lowercase().replace("float", "f").replace("uint", "u").replace("int", "i");
        T::named("type", &short).or_else(|_| T::named("type", text))
    })
}

/// `parser`, with the names of `T` for the help and the shells to offer.
pub(super) fn offering<T: Named, P: TypedValueParser>(parser: P) -> ValueParser {
    ValueParser::new(Offering { parser, names: T::NAMES.iter().map(|(_, name)| *name).collect() })
}

#[derive(Clone)]
struct Offering<P> {
    parser: P,
    names: Vec<&'static str>,
}

impl<P: TypedValueParser> TypedValueParser for Offering<P> {
    type Value = P::Value;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        text: &OsStr,
    ) -> Result<P::Value, clap::Error> {
        self.parser.parse_ref(command, flag, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.names.iter().map(|&name| PossibleValue::new(name))))
    }
}
