//! One launch of a call: its kernel, its geometry, and which of the arguments it gets.

use super::super::argument::Argument;
use crate::base::config::Config;
use crate::base::document::{Item, unknown};
use crate::base::error::{Error, Result};
use crate::engine::space::{Formula, Scope, Template};
use crate::runtime::device::Geometry;

const KEYS: [&str; 5] = ["symbol", "grid", "block", "shared_bytes", "arguments"];

#[derive(Clone)]
pub(super) struct Launch {
    pub symbol: Template,
    grid: Vec<Formula>,
    block: Vec<Formula>,
    shared: Option<Formula>,
    /// Indices into the kernel's arguments.
    pub arguments: Vec<usize>,
}

impl Launch {
    /// The launches of a `[cuda]` table: those of its `launches`, or else the one that it describes itself.
    pub(super) fn of_call(table: &Item, scope: Scope, arguments: &[Argument]) -> Result<Vec<Self>> {
        let Some(list) = table.get("launches") else {
            return Ok(vec![Self::new(table, scope, (0..arguments.len()).collect())?]);
        };
        match KEYS[..4].iter().find_map(|key| table.get(key)) {
            Some(item) => Err(item.error("with `launches`, this belongs in each launch")),
            None => Self::listed(list, scope, arguments),
        }
    }

    /// The launches of a table, or of a list of tables. One without `arguments` gets them all.
    pub(super) fn listed(list: &Item, scope: Scope, arguments: &[Argument]) -> Result<Vec<Self>> {
        let read = |table: &Item| {
            table.check_keys(&KEYS)?;
            let named = |names: &Item| names.items().iter().map(|name| index_of(name, arguments)).collect();
            Self::new(table, scope, table.optional("arguments", named)?.unwrap_or((0..arguments.len()).collect()))
        };
        if list.items().is_empty() {
            return Err(list.error("there must be at least one launch"));
        }
        list.items().iter().map(read).collect()
    }

    fn new(table: &Item, scope: Scope, arguments: Vec<usize>) -> Result<Self> {
        let sides = |key: &str| match table.require(key)?.items() {
            sides @ ([_] | [_, _] | [_, _, _]) => sides.iter().map(|side| Formula::new(side, scope)).collect(),
            _ => Err(table.require(key)?.error(format!("`{key}` has one to three sides: x, y and z"))),
        };
        Ok(Self {
            symbol: Template::new(table.require("symbol")?, scope)?,
            grid: sides("grid")?,
            block: sides("block")?,
            shared: table.optional("shared_bytes", |item| Formula::of_size(item, scope))?,
            arguments,
        })
    }

    pub(super) fn with_symbol(&self, symbol: Template) -> Self {
        Self { symbol, ..self.clone() }
    }

    /// The parameters that its kernel's name or its geometry depends on.
    pub(super) fn mentions(&self) -> impl Iterator<Item = &str> {
        self.grid
            .iter()
            .chain(&self.block)
            .chain(&self.shared)
            .flat_map(Formula::mentions)
            .chain(self.symbol.mentions())
    }

    pub(super) fn geometry(&self, config: &Config) -> Result<Geometry> {
        let count = |formula: &Formula| formula.count(config);
        let sides = |formulas: &[Formula]| {
            let side = |axis: usize| formulas.get(axis).map_or(Ok(1), count);
            Ok::<_, Error>([side(0)?, side(1)?, side(2)?])
        };
        let shared_bytes = self.shared.as_ref().map_or(Ok(0), count)?;
        Ok(Geometry { grid: sides(&self.grid)?, block: sides(&self.block)?, shared_bytes })
    }
}

/// The index of the argument that `item` names.
pub(super) fn index_of(item: &Item, arguments: &[Argument]) -> Result<usize> {
    let name = item.text()?;
    let mut named = (0..arguments.len()).filter(|&index| arguments[index].name() == Some(name));
    match (named.next(), named.next()) {
        (Some(index), None) => Ok(index),
        (None, _) => Err(item.error(unknown("argument", name, arguments.iter().filter_map(Argument::name)))),
        _ => Err(item.error("several arguments have this name")),
    }
}
