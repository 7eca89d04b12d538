"""The configurations of a decorated function, as it takes them and as the engine does."""

import ast
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from .. import _native
from .._choice import Value
from .._tune import default_of, listed_values
from .key import Key, label

Given = Mapping[str, Iterable[Any]] | Sequence[Any]
# A configuration as the engine and the cache have it.
Point = dict[str, Value]
# A configuration as the function gets it.
Keywords = dict[str, Any]

# The only parameter of a space that is a list of configurations.
LISTED = "configuration"
# Constraints are tested on this many configurations at a time, and on that many in search of a default.
STEP, MOST_TESTED = 64, 100_000


class Space:
    def __init__(
        self, given: Given, default: Mapping[str, object], constraints: list[str], prune: Callable[..., Any] | None
    ) -> None:
        self.constraints, self.prune, self.is_listed = constraints, prune, isinstance(given, list | tuple)
        # For each of the engine's parameters, the keywords that each value stands for. The default comes first.
        self.axes: dict[str, dict[tuple[type, Value], Keywords]] = {}
        self.configs: dict[Value, Any] = {}
        if self.is_listed:
            if default or not given:
                raise ValueError("a list of configurations needs at least one, and its first is the default")
            self.configs = {_title(_keywords(config)): config for config in given}
            self.axes[LISTED] = {(str, title): _keywords(config) for title, config in self.configs.items()}
        elif prune:
            raise TypeError("prune_configs_by needs a list of configurations; with a dict, use constraints")
        else:
            values = listed_values(given, lambda name, each: (label(f"a value of {name}", each), each))
            labels = {name: [text for text, _ in pairs] for name, pairs in values.items()}
            first = default_of(labels, {name: label(f"the default {name}", each) for name, each in default.items()})
            for name, pairs in values.items():
                axis = {_typed(text): {name: each} for text, each in pairs}
                self.axes[name] = {_typed(first[name]): {}} | axis
        self.names = {name for axis in self.axes.values() for keywords in axis.values() for name in keywords}
        if not self.names:
            raise ValueError("the space has no parameters")

    def parameters(self) -> dict[str, list[Value]]:
        return {name: [value for _, value in axis] for name, axis in self.axes.items()}

    def keywords(self, point: Point) -> Keywords:
        return {name: each for axis, value in point.items() for name, each in self.axes[axis][_typed(value)].items()}

    def places(self, keywords: Keywords) -> tuple[int, ...]:
        """The index on each axis of a configuration that `keywords` gave."""

        def is_chosen(part: Keywords) -> bool:
            is_whole = len(part) == len(keywords) or not self.is_listed
            return is_whole and all(name in keywords and keywords[name] is each for name, each in part.items())

        return tuple([*map(is_chosen, axis.values())].index(True) for axis in self.axes.values())

    def points(self) -> Iterator[Point]:
        return (dict(zip(self.axes, values)) for values in itertools.product(*self.parameters().values()))

    def constraints_at(self, key: Key, arguments: Collection[str]) -> list[str]:
        """The constraints with the key's values in place of the ``arguments`` that they mention."""

        class Substitute(ast.NodeTransformer):
            def visit(self, node: ast.AST) -> Any:
                if isinstance(node, ast.expr) and (text := ast.unparse(node)) in key.terms:
                    return ast.Constant(key.terms[text])
                if isinstance(node, ast.Name) and node.id in arguments:
                    remedy = "name it in key= or, of an array, use shape[i], size, ndim, dtype or len()"
                    raise ValueError(f"a constraint uses {node.id}, which is not part of the key; {remedy}")
                return self.generic_visit(node)

        try:
            return [ast.unparse(Substitute().visit(ast.parse(text.strip(), mode="eval"))) for text in self.constraints]
        except SyntaxError as error:
            raise ValueError(f"the constraint {error.text!r} cannot be read: {error.msg}") from None

    def allowed(self, constraints: list[str], points: Iterable[Point]) -> Iterator[Point]:
        """The ``points`` that meet the ``constraints``, among the first `MOST_TESTED`."""
        left = itertools.islice(points, MOST_TESTED)
        while step := list(itertools.islice(left, STEP)):
            values = [_labels(self.keywords(point)) for point in step] if self.is_listed else step
            yield from itertools.compress(step, _native.allowed(constraints, values))


def _typed(value: Value) -> tuple[type, Value]:
    # Python holds 1, 1.0 and True to be equal, and a space may have them all.
    return next(kind for kind in (bool, int, float, str) if isinstance(value, kind)), value


def _keywords(config: Any) -> Keywords:
    if hasattr(config, "all_kwargs"):
        # `torch.compile` refuses a launch that names `num_ctas`, even with its default value.
        keywords = {name: each for name, each in config.all_kwargs().items() if (name, each) != ("num_ctas", 1)}
        return keywords | ({"pre_hook": config.pre_hook} if config.pre_hook else {})
    if not isinstance(config, Mapping) or not all(isinstance(name, str) for name in config):
        raise TypeError(f"a configuration in a list must be a dict or a triton.Config, not {config!r}")
    return dict(config)


def _labels(keywords: Keywords) -> Point:
    return {name: label(f"a value of {name}", each) for name, each in keywords.items()}


def _title(keywords: Keywords) -> str:
    return " ".join(f"{name}={each!r}" for name, each in _labels(keywords).items())
