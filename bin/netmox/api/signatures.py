"""The signatures and docstrings of the public functions, completed from the settings classes."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any, Literal, cast, get_args, get_origin

from netmox.runtime.errors import respell_options, translate_input_errors
from netmox.settings.base import PresetSettings, Section, reject_unknown_options

SHARED_DESCRIPTIONS = {
    "threads": "Threads to use. By default, all cores.",
    "gpu": "Compute on an NVIDIA GPU. It is an error if none is visible.",
}
"""The parameters that many functions declare, and that their docstrings therefore omit."""


@dataclass(frozen=True)
class Keyword:
    """The option `name` of `section`, as a Python function takes it."""

    section: type[Section]
    name: str

    @property
    def default(self) -> object:
        """The option's default, or None if it is unset by default."""
        default = self.section.model_fields[self.name].default
        return None if default in ("", ()) else default

    @property
    def annotation(self) -> str:
        """The source text of the types that the option accepts."""
        is_file = self.name in self.section.get_file_options()
        text = _format_type(self.section.model_fields[self.name].annotation, is_file)
        text += " | AnnData" * (self.name in self.section.get_metadata("takes_anndata"))
        return f"{text} | None" if self.default is None else text

    @property
    def description(self) -> str:
        return respell_options(self.section.model_fields[self.name].description or "", "")


def _format_type(annotation: Any, is_file: bool) -> str:
    """Format the types that a field with `annotation` accepts. A tuple also takes one item or comma-separated text."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _format_type(arguments[0], is_file)
    if origin is Literal:
        return "Literal[" + ", ".join(f'"{value}"' for value in arguments) + "]"
    if origin is tuple:
        item = _format_type(arguments[0], is_file)
        item = "str" if item.startswith("Literal") else item
        return f"{item} | Sequence[{item}]" if item.startswith("str") else f"{item} | str | Sequence[{item}]"
    return "str | Path" if is_file else annotation.__name__


def define_public_function[F: Callable[..., Any]](
    *sections: type[Section], exclude: Collection[str] = ()
) -> Callable[[F], F]:
    """Decorate a public function, whose `**options` are the fields of `sections` that are not in `exclude`.

    `inspect.signature` and the docstring then list each option. For type checkers, annotate `**options` as
    `Unpack[SomeOptions]`: `make generate` writes that class to api/keywords.py.
    """

    def decorate_function(function: F) -> F:
        signature = inspect.signature(function)
        parameters = [item for item in signature.parameters.values() if item.kind != item.VAR_KEYWORD]
        keywords = _list_keywords(sections, {*exclude, *signature.parameters})
        parameters += [
            inspect.Parameter(
                item.name, inspect.Parameter.KEYWORD_ONLY, default=item.default, annotation=item.annotation
            )
            for item in keywords
        ]
        names = [parameter.name for parameter in parameters]

        @translate_input_errors
        @wraps(function)
        def call_function(*arguments: Any, **values: Any) -> Any:
            reject_unknown_options(values, names)
            return function(*arguments, **values)

        descriptions = {name: text for name, text in SHARED_DESCRIPTIONS.items() if name in names}
        descriptions |= {keyword.name: keyword.description for keyword in keywords}
        call_function.__doc__ = _add_other_parameters(inspect.getdoc(function) or "", descriptions)
        vars(call_function).update(__signature__=signature.replace(parameters=parameters), keywords=keywords)
        return cast(F, call_function)

    return decorate_function


def _list_keywords(sections: Collection[type[Section]], excluded_names: Collection[str]) -> list[Keyword]:
    """List `preset` and the options of `sections`, each under the class that declares it."""
    keywords: dict[str, Keyword] = {}
    all_sections: list[type[Section]] = [PresetSettings, *sections] if sections else []
    for section in all_sections:
        for parent in (parent for parent in reversed(section.__mro__) if issubclass(parent, Section)):
            keywords |= {name: Keyword(parent, name) for name in parent.get_declared_fields()}
    return [keyword for name, keyword in keywords.items() if name not in excluded_names]


def _add_other_parameters(docstring: str, descriptions: dict[str, str]) -> str:
    """Insert numpydoc's section "Other Parameters", with `descriptions` by name, before the examples of `docstring`."""
    if not descriptions:
        return docstring
    head, heading, examples = docstring.partition("\n\nExamples\n")
    entries = "".join(f"\n{name}\n    {text}" for name, text in descriptions.items())
    return f"{head}\n\nOther Parameters\n----------------{entries}{heading}{examples}"
