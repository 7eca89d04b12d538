//! A command as a template in a kernel file, and the same command expanded for one configuration.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use crate::base::config::Config;
use crate::base::document::{Item, Quote};
use crate::base::error::{Error, Result};
use crate::base::text::{joined, shell};
use crate::engine::measure::Secrets;
use crate::engine::space::{Scope, Template};

#[derive(Clone, Debug)]
pub(super) struct Step {
    /// The program and its arguments.
    words: Vec<Template>,
    environment: Vec<(String, Template)>,
    folder: PathBuf,
}

/// A program with its arguments. It is run directly, without a shell.
#[derive(Clone, Debug, Hash)]
pub(super) struct Invocation {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    pub environment: Vec<Variable>,
    /// The variables of this process that the program must not inherit.
    pub withheld: Vec<String>,
    /// Whether its peak memory is wanted, which makes it a little slower to start.
    pub is_metered: bool,
    pub folder: PathBuf,
}

#[derive(Clone, Debug, Hash)]
pub(super) struct Variable {
    pub name: String,
    pub value: OsString,
    /// Whether to hide the value. Literal text may be a password, but parameters and sizes are reported anyway.
    is_secret: bool,
}

impl Invocation {
    pub(super) fn secrets(&self) -> Secrets {
        let secrets = self.environment.iter().filter(|variable| variable.is_secret);
        secrets.map(|Variable { name, value, .. }| (name.clone(), value.to_string_lossy().into())).collect()
    }
}

impl Step {
    pub(super) fn read(list: &Item, environment: Option<&Item>, scope: Scope, folder: &Path) -> Result<Self> {
        let Some(words) = list.as_array().filter(|words| !words.is_empty()) else {
            return Err(list.error(
                "a command is a list of arguments, as in [\"cc\", \"-O2\", \"a.c\"]; for a shell, write [\"sh\", \"-c\", \"...\"]",
            ));
        };
        Ok(Self {
            words: words.iter().map(|item| Template::argument(item, scope)).collect::<Result<_>>()?,
            environment: environment.map_or(Ok(Vec::new()), |table| variables(table, scope))?,
            folder: folder.into(),
        })
    }

    pub(super) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.words.iter().chain(self.environment.iter().map(|(_, value)| value))
    }

    /// The words that may give the program. There are several if the first can stand for nothing.
    pub(super) fn leading(&self) -> &[Template] {
        self.words.split_inclusive(Template::is_one_word).next().unwrap_or_default()
    }

    pub(super) fn program(&self, config: &Config) -> Option<String> {
        self.leading().iter().flat_map(|word| word.texts(config)).flatten().next()
    }

    pub(super) fn has_parameters(&self) -> bool {
        self.templates().flat_map(Template::mentions).next().is_some()
    }

    pub(super) fn names_out(&self) -> bool {
        self.templates().any(Template::names_out)
    }

    pub(super) fn expand(&self, config: &Config, out: &Path) -> Result<Invocation> {
        self.expand_keeping(config, out, |_| true)
    }

    /// Like `expand`, but drops each argument that expanded to nothing. That is how a parameter switches a flag off.
    pub(super) fn expand_flags(&self, config: &Config, out: &Path) -> Result<Invocation> {
        self.expand_keeping(config, out, Template::is_blank)
    }

    fn expand_keeping(&self, config: &Config, out: &Path, keeps_empty: fn(&Template) -> bool) -> Result<Invocation> {
        let (mut program, mut arguments) = (None, Vec::new());
        for template in &self.words {
            let mut words = template.words(config, out)?.into_iter();
            program = program.or_else(|| words.next());
            arguments.extend(words.filter(|word| !word.is_empty() || keeps_empty(template)));
        }
        let variable = |(name, value): &(String, Template)| {
            Ok(Variable { name: name.clone(), value: value.expand(config, out)?, is_secret: value.has_plain_text() })
        };
        Ok(Invocation {
            program: program.ok_or_else(|| Error::input("the command is empty, so there is no program to start"))?,
            arguments,
            environment: self.environment.iter().map(variable).collect::<Result<_>>()?,
            withheld: Vec::new(),
            is_metered: false,
            folder: self.folder.clone(),
        })
    }
}

/// A table of environment variables.
pub(super) fn variables(table: &Item, scope: Scope) -> Result<Vec<(String, Template)>> {
    let variable = |(key, item): &(Quote, Item)| {
        if key.text.is_empty() || key.text.contains(['=', '\0']) {
            return Err(item.source.error(&key.span, "this cannot be the name of a variable"));
        }
        Ok((key.text.clone(), Template::new(item, scope)?))
    };
    table.entries()?.iter().map(variable).collect()
}

/// As it would be typed into a POSIX shell in which the secret variables are set.
impl Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variables = self.environment.iter().map(|Variable { name, value, is_secret }| {
            format!("{name}={}", if *is_secret { format!("\"${name}\"") } else { shell(&value.to_string_lossy()) })
        });
        let words = [&self.program].into_iter().chain(&self.arguments).map(|word| shell(&word.to_string_lossy()));
        f.write_str(&joined(variables.chain(words), " "))
    }
}
