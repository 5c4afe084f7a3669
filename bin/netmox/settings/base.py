"""Option sections, and the precedence of explicit values, presets and defaults."""

import inspect
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from netmox.runtime.errors import InputError, find_similar_name, format_suggestion, strip_credentials
from netmox.runtime.paths import expand_user_path

PresetName = Literal["default", "paper", "pyscenic"]
PRESETS: tuple[str, ...] = get_args(PresetName)


def _split_commas(value: object) -> object:
    """Split a comma-separated string into its nonempty items. A sequence is returned unchanged."""
    if isinstance(value, str | int):
        return [part.strip() for part in str(value).split(",") if part.strip()]
    return value


CommaSeparated = BeforeValidator(_split_commas)
Names = Annotated[tuple[str, ...], CommaSeparated]
Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=1024)], ...], CommaSeparated]
Source = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, PurePath) else value)]


def define_option(default: Any, description: str, *, paper: Any = None, pyscenic: Any = None, **limits: Any) -> Any:
    """Define a field of a `Section`. `paper` and `pyscenic` are its values under those presets, if not `default`."""
    return Field(default, description=description, json_schema_extra={"paper": paper, "pyscenic": pyscenic}, **limits)


def define_file_option(description: str, default: Any = "", *, takes_anndata: bool = False) -> Any:
    """Define a field of a `Section` that names a file, which the pipeline then stages.

    With `takes_anndata`, the Python functions also accept an AnnData or MuData, which `Options.objects` holds.
    """
    metadata: dict[str, Any] = {"is_file": True} | ({"takes_anndata": True} if takes_anndata else {})
    return Field(default, description=description, json_schema_extra=metadata)


class Section(BaseModel):
    """The options that one step reads."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True)
    title: ClassVar[str]

    @classmethod
    def get_declared_fields(cls) -> dict[str, FieldInfo]:
        """Return the fields that this class declares, without the inherited ones."""
        return {name: field for name, field in cls.model_fields.items() if name in inspect.get_annotations(cls)}

    @classmethod
    def get_metadata(cls, key: str) -> dict[str, Any]:
        """Return the value of `key`, a preset's name or "is_file", for each option that defines it."""
        metadata: dict[str, Any] = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        return {name: values[key] for name, values in metadata.items() if values.get(key) is not None}

    @classmethod
    def get_file_options(cls) -> list[str]:
        return list(cls.get_metadata("is_file"))


class PresetSettings(Section):
    """The keyword `preset` of the Python functions. `Options` reads it before any section."""

    title = "Preset"
    preset: PresetName = define_option(
        "default", "paper: the published methods' values. pyscenic: pySCENIC's. Explicit options override them."
    )


Sections = tuple[type[Section], ...]


def format_flag(name: str) -> str:
    """Spell the option `name` as on the command line: `min_cells` becomes `--min-cells`."""
    return "--" + name.replace("_", "-")


def format_option_value(value: object) -> str:
    """Format an option's value as a user would type it."""
    if isinstance(value, tuple):
        return ",".join(map(str, value))
    if isinstance(value, bool):
        return "on" if value else "off"
    return f"{value:g}" if isinstance(value, float) else str(value)


def get_preset_values(section: type[Section], preset: str) -> dict[str, Any]:
    return section.get_metadata(preset)


def describe_defaults(section: type[Section], name: str) -> str:
    """Format an option's defaults for its help, such as 'Default: 8; paper: 1'. Off or unset gives ''."""
    field = section.model_fields[name]
    values = {"Default": field.default if field.annotation in (int, float) else field.default or ""}
    values |= {preset: get_preset_values(section, preset).get(name, "") for preset in PRESETS}
    return "; ".join(f"{label}: {text}" for label, value in values.items() if (text := format_option_value(value)))


def _redact_credentials(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_redact_credentials, value))
    return strip_credentials(value) if isinstance(value, str) else value


def reject_unknown_options(names: Iterable[str], known_names: Collection[str]) -> None:
    """Raise an InputError for the first of `names` that is not in `known_names`, and suggest a similar one."""
    for name in names:
        if name not in known_names:
            similar_name = find_similar_name(name, known_names)
            hint = f" Did you mean {format_flag(similar_name)}?" if similar_name else ""
            raise InputError(f"Unknown option {format_flag(name)}.{hint}")


class Options:
    """The validated options of a command. An explicit value overrides the preset, which overrides the default.

    `options[SomeSection]` gives a section's values. A value of None in `values` counts as unset.
    """

    def __init__(self, values: Mapping[str, Any], sections: Collection[type[Section]]) -> None:
        self.explicit_values = {name: value for name, value in values.items() if value is not None}
        object_names = (name for section in sections for name in section.get_metadata("takes_anndata"))
        self.objects = {name: values[name] for name in object_names if hasattr(values.get(name), "obs")}
        """The AnnData or MuData of each option that was given one. The option's value is then the type's name."""
        self.explicit_values |= {name: type(value).__name__ for name, value in self.objects.items()}
        self.preset = self.explicit_values.pop("preset", "default")
        if self.preset not in PRESETS:
            raise InputError(f"Unknown --preset '{self.preset}'. {format_suggestion(str(self.preset), PRESETS)}")
        resolved_values = {name: value for section in sections for name, value in self[section].model_dump().items()}
        self.effective_values = {name: _redact_credentials(value) for name, value in resolved_values.items()}
        """Every option's value, for records and cache keys. URLs have no credentials here."""
        self._file_options = [name for section in sections for name in section.get_file_options()]
        reject_unknown_options(self.explicit_values, self.effective_values)

    @property
    def input_files(self) -> list[Path]:
        """The paths that the file options name."""
        values = (self.effective_values[name] for name in self._file_options if name not in self.objects)
        paths = (path for value in values for path in (value if isinstance(value, tuple) else [value]))
        return [expand_user_path(path) for path in paths if path]

    def __getitem__[S: Section](self, section: type[S]) -> S:
        try:
            return section.model_validate(get_preset_values(section, self.preset) | self.explicit_values)
        except ValidationError as error:
            details = error.errors()[0]
            if isinstance(cause := details.get("ctx", {}).get("error"), InputError):
                raise cause from None
            raise InputError(f"{format_flag(str(details['loc'][0]))} {details['input']}: {details['msg']}.") from None
