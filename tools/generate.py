"""Write the files that are derived from the Python package's options and methods. Run by `make generate`."""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

from python_api import format_row, render_api_page, render_keyword_classes

from netmox import __version__
from netmox.methods.registry import METHODS
from netmox.protocols.sections import PIPELINE_SECTIONS
from netmox.settings.base import (
    PRESETS,
    Section,
    describe_defaults,
    format_flag,
    format_option_value,
    get_preset_values,
)
from netmox.workflow.pipeline_parameters import PIPELINE_ONLY_SECTIONS

ROOT = Path(__file__).resolve().parents[1]
DESCRIPTION = "Gene regulatory networks from single-cell RNA-seq"
SCHEMA_KEYWORDS = ("type", "enum", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "description")
STEP_SECTIONS = [section for section in PIPELINE_SECTIONS if section.get_declared_fields()]
USAGE = """\
  nextflow run . -profile docker --input samplesheet.csv --outdir results
  nextflow run . -profile test --outdir results

Profiles: docker, podman, singularity, apptainer or conda; gpu; slurm; paper or pyscenic; test or test_full."""

type JsonSchema = dict[str, Any]


def render_generated_files() -> dict[str, str]:
    """Return the text of each generated file, by its path in the repository."""
    schema = build_schema()
    return {
        "nextflow_schema.json": json.dumps(schema, indent=4) + "\n",
        "assets/help.txt": render_help(schema),
        "conf/settings.config": render_settings_config(),
        "docs/parameters.md": render_parameter_page(),
        "docs/api.md": render_api_page(),
        "bin/netmox/api/keywords.py": render_keyword_classes(),
    }


def render_settings_config() -> str:
    """Declare each step option as a null Nextflow parameter."""
    names = dict.fromkeys(name for section in PIPELINE_SECTIONS for name in section.model_fields)
    comment = "// Written by `make generate`. Null leaves a setting to the preset, or to its default."
    return "\n".join([comment, "params {", *(f"    {name} = null" for name in names), "}", ""])


def render_help(schema: JsonSchema) -> str:
    """Return the text that `nextflow run . --help` prints."""
    lines = [f"netmox {__version__}: {DESCRIPTION}", "", USAGE]
    for section in schema["$defs"].values():
        lines += ["", section["title"]]
        for name, entry in section["properties"].items():
            choices = f" One of: {', '.join(entry['enum'])}." if "enum" in entry else ""
            text_lines = textwrap.wrap(
                f"{entry['description']}{choices} {entry['help_text']}", 89, break_on_hyphens=False
            )
            lines += [f"  --{name:<24} {text_lines[0]}", *(" " * 29 + line for line in text_lines[1:])]
    return "\n".join(lines) + "\n"


def build_schema() -> JsonSchema:
    """Return the content of nextflow_schema.json."""
    first_section, *last_sections = PIPELINE_ONLY_SECTIONS
    definitions = {}
    for section in (first_section, *STEP_SECTIONS, *last_sections):
        is_step = section in STEP_SECTIONS
        key = re.sub(r"\W+", "_", section.title.lower().replace("input and ", "input ")) + "_options"
        definitions[key] = {
            "title": section.title,
            "type": "object",
            "description": f"{section.title}.",
            "properties": build_step_properties(section) if is_step else build_pipeline_properties(section),
        }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$id": "nextflow_schema.json",
        "title": "netmox pipeline parameters",
        "description": DESCRIPTION,
        "type": "object",
        "$defs": definitions,
        "allOf": [{"$ref": f"#/$defs/{key}"} for key in definitions],
    }


def get_field_schemas(section: type[Section]) -> dict[str, JsonSchema]:
    """Return pydantic's schema of each field of `section`, with references inlined and without the null alternative."""
    schema = section.model_json_schema()
    entries = {}
    for name in section.get_declared_fields():
        entry = dict(schema["properties"][name])
        entry |= entry.pop("anyOf", [{}])[0]
        if reference := entry.pop("$ref", None):
            entry |= schema["$defs"][reference.rpartition("/")[2]]
        entries[name] = entry
    return entries


def build_pipeline_properties(section: type[Section]) -> dict[str, JsonSchema]:
    """Return the schema of each pipeline-only parameter of `section`. Null and false are not listed as defaults."""
    return {
        name: {
            key: value for key, value in entry.items() if key != "title" and value is not None and value is not False
        }
        for name, entry in get_field_schemas(section).items()
    }


def build_step_properties(section: type[Section]) -> dict[str, JsonSchema]:
    """Return the schema of each option of `section`, without `default`: launchers would pass it, overriding presets."""
    properties = {}
    for name, field_schema in get_field_schemas(section).items():
        entry = {key: value for key, value in field_schema.items() if key in SCHEMA_KEYWORDS}
        notes = [describe_defaults(section, name) or ("Off by default" if entry["type"] == "boolean" else "Optional")]
        if entry["type"] == "array":
            entry["type"] = "string"
            if field_schema["items"].get("type") == "integer":
                entry["pattern"] = r"^[1-9]\d*(\s*,\s*[1-9]\d*)*$"
            if name in section.get_file_options():
                notes.append("Separate several with commas")
        elif name in section.get_file_options():
            entry["format"] = "file-path"
        if name == "methods":
            notes.append(f"Choose from {', '.join(METHODS)}, or all")
        properties[name] = entry | {"help_text": ". ".join(notes) + "."}
    return properties


def render_parameter_page() -> str:
    """Return the text of docs/parameters.md."""
    lines = [
        "# Parameters",
        "",
        "<!-- Written by `make generate`, from the settings classes in bin/netmox. -->",
        "",
        "The pipeline and Python take the same options with underscores: `--min_cells 100`, `min_cells=100`.",
        "An explicit option overrides the preset, which overrides the default. An empty preset cell means the default.",
        "",
        "## Methods",
        "",
        "| Method | What it does | Needs | Also uses | GPU |",
        "|---|---|---|---|---|",
    ]
    for name, method in METHODS.items():
        required = ", ".join(method.priors + ("pseudotime",) * method.needs_pseudotime)
        optional = ", ".join(method.optional_priors)
        lines.append(format_row(f"`{name}`", method.summary, required, optional, "yes" * method.gains_from_gpu))
    for section in STEP_SECTIONS:
        presets = {preset: values for preset in PRESETS if (values := get_preset_values(section, preset))}
        header = format_row("Option", "Default", *(f"`{preset}`" for preset in presets), "Meaning")
        lines += ["", f"## {section.title}", "", header, "|---" * (3 + len(presets)) + "|"]
        for name, entry in get_field_schemas(section).items():
            default = section.model_fields[name].default
            defaults = [
                "" if default is None else default,
                *(overrides.get(name, "") for overrides in presets.values()),
            ]
            choices = f" One of: {', '.join(entry['enum'])}." if "enum" in entry else ""
            cells = [f"`{format_flag(name)}`", *map(format_option_value, defaults), entry["description"] + choices]
            lines.append(format_row(*cells))
    lines += ["", "## Pipeline only", "", "| Parameter | Meaning |", "|---|---|"]
    for section in PIPELINE_ONLY_SECTIONS:
        for name, entry in get_field_schemas(section).items():
            lines.append(format_row(f"`--{name}`", f"{entry['description']} {entry['help_text']}"))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for relative_path, text in render_generated_files().items():
        (ROOT / relative_path).write_text(text)
