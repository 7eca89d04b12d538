//! `[cuda]`: kernels that run on a GPU. Their arguments, and the checks of their arrays, are those of `[function]`.

mod launch;
mod macros;
mod problem;

use std::path::PathBuf;

use launch::Launch;
use macros::Macros;
pub(crate) use problem::harness;

use super::argument::{Argument, Array, Intent, arrays};
use crate::base::config::Config;
use crate::base::document::{Item, Source};
use crate::base::error::Result;
use crate::base::files::folder_of;
use crate::engine::space::{Parameter, Scope, Template};
use crate::kernels::gpu::harness::MARGIN;
use crate::kernels::user::file::KernelFile;
use crate::kernels::user::recipe::Target;
use crate::runtime::device::{Gpu, Program};

pub(crate) const KEYS: [&str; 15] = [
    "source",
    "symbol",
    "reference",
    "options",
    "grid",
    "block",
    "shared_bytes",
    "launches",
    "arguments",
    "constants",
    "sources",
    "build_jobs",
    "timeout",
    "rtol",
    "atol",
];

/// A parameter that the text does not use is compiled with up to this many of its values, to be sure.
const VALUES_COMPARED: usize = 3;

pub(crate) struct Cuda {
    /// This is absolute, or NVRTC would look for headers in the current folder first.
    path: PathBuf,
    source: String,
    macros: Macros,
    /// Where headers are looked for, before the folders that the options name.
    folders: [PathBuf; 2],
    options: Vec<Template>,
    launches: Vec<Launch>,
    /// The launches whose outputs are taken as right. They are compiled and made with the default's settings.
    reference: Option<Vec<Launch>>,
    /// Those that launches can get, and then the arrays that are only in constant memory.
    arguments: Vec<Argument>,
    /// The indices of the arguments that are copied to the `__constant__` variables of their names.
    constants: Vec<usize>,
}

impl Target for Cuda {
    fn read(file: &KernelFile, scope: Scope) -> Result<Self> {
        let (table, folder) = (file.target()?, file.folder());
        table.check_keys(&KEYS)?;
        if let Some((_, item)) = file.root.entries_of("metrics")?.first() {
            return Err(item.error("a [cuda] kernel has only the metrics that need no entry here, such as `error`"));
        }
        let mut arguments = Argument::read_all(table, scope, folder)?;
        for (argument, item) in arguments.iter().zip(table.items_of("arguments")) {
            if matches!(argument, Argument::Array(array) if array.align > MARGIN) {
                return Err(item.error(format!("on a GPU, `align` is at most {MARGIN}")));
            }
        }
        let launches = Launch::of_call(table, scope, &arguments)?;
        let reference = table.optional("reference", |item| match (item.as_text(), &launches[..]) {
            (None, _) => Launch::listed(item, scope, &arguments),
            (_, [only]) => Ok(vec![only.with_symbol(Template::new(item, Scope { parameters: &[], ..scope })?)]),
            _ => Err(item.error("with several launches, the reference needs its own `symbol`, `grid` and `block`")),
        })?;
        let constant = |item| read_constant(item, &mut arguments, scope, file);
        let constants = table.items_of("constants").iter().map(constant).collect::<Result<_>>()?;

        let name = table.require("source")?;
        let path = folder.join(name.text()?);
        let source = name.read(|_| Source::read(&path))?.text;
        let options = table.items_of("options").iter().map(|item| Template::argument(item, scope));
        let options = options.collect::<Result<Vec<_>>>()?;
        let folders = [folder_of(&path).to_owned(), folder.into()];
        let searched = [&folders[..], &included_folders(&options)].concat();
        let macros = Macros::of(&path, &source, &searched, file.root.source.is_json());
        Ok(Self { path, source, macros, folders, options, launches, reference, arguments, constants })
    }

    fn compares_with_default(&self) -> bool {
        self.reference.is_none() && arrays(&self.arguments).any(Array::lacks_expected)
    }

    fn has_answer(&self) -> bool {
        arrays(&self.arguments).any(|array| array.intent.is_compared())
    }
}

/// The index of the argument that `item` names, or of the array that it describes, which is added.
fn read_constant(item: &Item, arguments: &mut Vec<Argument>, scope: Scope, file: &KernelFile) -> Result<usize> {
    let index = if item.as_text().is_some() {
        launch::index_of(item, arguments)?
    } else {
        item.entries().and_then(|_| item.require("name"))?;
        arguments.push(Argument::read(item, arguments.len() as u64 + 1, scope, file.folder())?);
        arguments.len() - 1
    };
    match &arguments[index] {
        Argument::Array(array) if array.intent != Intent::In => Err(item.error("constant memory is only for inputs")),
        _ => Ok(index),
    }
}

/// The folders of headers that the `options` name for every variant.
fn included_folders(options: &[Template]) -> Vec<PathBuf> {
    let words: Vec<String> = options.iter().flat_map(|option| option.texts(&Config::default())).flatten().collect();
    let folder = |word: &String| word.trim_start_matches("--include-path=").trim_start_matches("-I").trim().into();
    words.iter().map(folder).filter(|folder: &PathBuf| folder.is_absolute()).collect()
}

impl Cuda {
    /// The parameters that a process cannot change, since it has one set of arrays.
    pub(crate) fn per_process(&self) -> impl Iterator<Item = &str> {
        arrays(&self.arguments).flat_map(Array::mentions)
    }

    /// Whether the code or the launches may depend on `parameter`. The text must not use it, since it could matter only
    /// with some values of the others. The compiler must agree, since there are more ways to reach a macro than are read here.
    pub(crate) fn uses(&self, parameter: &Parameter, default: &Config, gpu: &Gpu) -> bool {
        let launches = self.launches.iter().flat_map(Launch::mentions);
        let arguments = self.arguments.iter().flat_map(Argument::mentions);
        let mut mentions = self.options.iter().flat_map(Template::mentions).chain(launches).chain(arguments);
        if mentions.any(|name| name == parameter.name)
            || parameter.values.iter().any(|value| self.macros.may_read(&parameter.name, value))
        {
            return true;
        }
        let mut images = parameter.values.iter().take(VALUES_COMPARED).map(|value| {
            let config = default.clone().with(&parameter.name, value.clone());
            self.program(&self.launches, &config, gpu).and_then(|program| program.compile(gpu)).ok()
        });
        let first = images.next().flatten();
        !first.is_some_and(|first| images.all(|image| image.is_some_and(|image| image.has_the_code_of(&first))))
    }

    /// The macros that the source gets for `config`.
    pub(crate) fn definitions(&self, config: &Config) -> Result<Vec<(String, String)>> {
        Ok(self.macros.definitions(config, self.launches[0].geometry(config)?))
    }

    /// The code of `launches`, unless one of them is beyond the GPU's limits.
    fn program(&self, launches: &[Launch], config: &Config, gpu: &Gpu) -> Result<Program> {
        launches.iter().try_for_each(|launch| launch.geometry(config)?.check(gpu))?;
        let mut program = Program::new(&self.path.to_string_lossy(), &self.source, &[]);
        program.kernels = launches.iter().map(|launch| launch.symbol.text(config)).collect::<Result<_>>()?;
        program.variables = self.constants.iter().filter_map(|&at| self.arguments[at].name()).map(Into::into).collect();
        program.definitions = self.macros.definitions(config, launches[0].geometry(config)?);
        program.options = self.folders.iter().map(|folder| format!("--include-path={}", folder.display())).collect();
        for option in &self.options {
            program.options.extend(option.texts(config)?.into_iter().filter(|option| !option.is_empty()));
        }
        Ok(program)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::user::recipe::Recipe;
    use crate::runtime::device::Geometry;

    #[test]
    fn the_stored_cuda_kernel_means_what_it_meant() {
        let Recipe { target: cuda, default, builds, tolerance, .. } =
            crate::kernels::user::tests::recipe::<Cuda>("cuda.toml");
        let Geometry { grid, block, shared_bytes } = cuda.launches[0].geometry(&default).unwrap();
        assert_eq!((grid, block, shared_bytes), ([8, 1, 1], [128, 1, 1], 1024));
        let texts = [&cuda.launches[0].symbol, &cuda.reference.as_ref().unwrap()[0].symbol, &cuda.options[0]];
        assert_eq!(texts.map(|text| text.text(&default).unwrap()), ["twice<128>", "twice_plainly", "-DN=1000"]);
        assert_eq!((builds.jobs, tolerance.rtol, tolerance.atol), (2, Some(0.0), Some(1e-6)));
        assert!(cuda.source.contains("__global__") && cuda.has_answer() && !cuda.compares_with_default());
    }
}
