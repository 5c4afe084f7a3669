"""The summary of the parameters with which the pipeline's log opens."""

from netmox.runtime.version import __version__
from netmox.settings.base import Options, Section, Sections, format_option_value

ALWAYS_LISTED = ("outdir", "methods")


def format_parameter_summary(options: Options, sections: Sections) -> str:
    """List the parameters of `sections` whose value in `options` is not the default, under their section's title."""
    values = options.effective_values | {"preset": options.preset}
    rows_by_title: dict[str, dict[str, str]] = {}
    bases = (base for section in sections for base in section.__mro__ if issubclass(base, Section))
    for base in dict.fromkeys(base for base in bases if "title" in vars(base)):
        for name, field in base.get_declared_fields().items():
            is_listed = name in ALWAYS_LISTED and (name == "outdir" or values["mode"] == "networks")
            if is_listed or values[name] != field.default:
                rows_by_title.setdefault(base.title, {})[name] = format_option_value(values[name])
    width = max(len(name) for rows in rows_by_title.values() for name in rows)
    lines = [f"netmox {__version__}. Parameters that are not listed have their default values."]
    for title, rows in rows_by_title.items():
        lines += [title, *(f"  {name:<{width}} : {' '.join(value.splitlines())}" for name, value in rows.items())]
    return "\n".join(lines)
