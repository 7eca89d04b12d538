//! Flags that several commands share.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValue, TypedValueParser, ValueParser};
use clap::error::ErrorKind;
use clap::{ArgMatches, Args, FromArgMatches};

use crate::base::config::Named;
use crate::base::typed;
use crate::engine::kernel::NamedValues;

#[derive(Args, Clone)]
pub(super) struct CacheFolder {
    /// The cache's folder [default: AUTOTUNE_CACHE, else autotune in your data folder]
    #[arg(long, value_name = "DIR", help_heading = "Common")]
    pub cache: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct OneConfig {
    /// `tuned`, `default`, or changes to the default as name=value,name=value [default: what a program would load]
    #[arg(long, value_name = "SETTINGS")]
    pub config: Option<String>,
    #[command(flatten)]
    pub folder: CacheFolder,
}

#[derive(Args)]
pub(super) struct ManyConfigs {
    /// `tuned`, `default`, or changes to the default as name=value,name=value; may be repeated [default: what a program would load]
    #[arg(long, value_name = "SETTINGS")]
    pub config: Vec<String>,
    #[command(flatten)]
    pub limit: Timeout,
    #[command(flatten)]
    pub folder: CacheFolder,
}

#[derive(Args)]
pub(super) struct Timeout {
    /// How long one step of a configuration may take
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = typed::duration, allow_hyphen_values = true)]
    pub timeout: Duration,
}

/// The names and values of `--set`. A name may be set to several values only if the command takes `LISTS`.
pub(super) struct Sizes<const LISTS: bool = false>(pub NamedValues);

#[derive(Args)]
struct TypedSizes {
    /// A size in the [problem] of your kernel, as in n=1024; may be repeated for other sizes and, when tuning, for a list
    #[arg(long, value_name = "NAME=VALUE", value_parser = typed::assignments)]
    set: Vec<Assignments>,
}

/// This alias hides the `Vec` from clap, which then treats all the pairs as the value of one flag.
type Assignments = Vec<(String, String)>;

impl<const LISTS: bool> FromArgMatches for Sizes<LISTS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let pairs = TypedSizes::from_arg_matches(matches)?.set.concat();
        if !LISTS {
            typed::check_set_once(&pairs).map_err(|error| clap::Error::raw(ErrorKind::ArgumentConflict, error))?;
        }
        Ok(Self(pairs.into_iter().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|sizes| *self = sizes)
    }
}

impl<const LISTS: bool> Args for Sizes<LISTS> {
    fn augment_args(command: clap::Command) -> clap::Command {
        TypedSizes::augment_args(command)
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        TypedSizes::augment_args_for_update(command)
    }
}

/// Reads one of the names of `T`; `what` is the kind of thing, for the error.
pub(super) fn one_of<T: Named + Send + Sync>(what: &'static str) -> ValueParser {
    offering(T::names(), move |text: &str| T::named(what, text))
}

/// Wraps `parser` so that the help and shell completion list `names`.
pub(super) fn offering(names: Vec<&'static str>, parser: impl TypedValueParser) -> ValueParser {
    ValueParser::new(Offering { parser, names })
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
        let names = self.names.iter().map(|&name| PossibleValue::new(name));
        if self.names.is_empty() { None } else { Some(Box::new(names)) }
    }
}
