"""Plan the arguments and the staged files of each step, method and dataset."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from netmox.io.files import sanitise_file_name
from netmox.io.samplesheet import Sample, create_single_dataset, parse_samplesheet, read_samplesheet_rows
from netmox.methods.registry import METHODS, collect_input_priors, depends_on_pyscenic, get_base_method, resolve_method
from netmox.runtime.errors import InputError
from netmox.settings.aenetmox import CandidateSettings
from netmox.settings.analysis import AnalysisSettings
from netmox.settings.base import Options, Sections
from netmox.settings.beeline_methods import BEELINE_OVERRIDES
from netmox.settings.cells import CHECK_SECTIONS, PREPROCESS_SECTIONS
from netmox.settings.consensus import AGGREGATOR_SECTIONS, AggregateSettings
from netmox.settings.evaluation import EvaluationSettings
from netmox.settings.fusion import EvidenceSettings, FusionSettings
from netmox.settings.run import NetworkSettings, RunSettings, get_explicit_methods
from netmox.settings.scenic import ArboretoSettings
from netmox.settings.sources import GenomeSettings, SourceSettings
from netmox.settings.study import AucellSettings, RegulonSettings
from netmox.workflow.launch.models import DatasetPlan, LaunchRequest, MethodPlan, StepPlan
from netmox.workflow.pipeline_parameters import (
    ExecutionParameters,
    InputOutputParameters,
)
from netmox.workflow.plan import needs_dataset_statistics, select_runnable_methods
from netmox.workflow.sections import DERIVED_SECTIONS, REFERENCE_SECTIONS, RUN_SECTIONS

URL_USERINFO = re.compile(r"://(?:[^/:\[]*:(?!\d+/).*|[^/]*)@")  # The password may contain an unescaped slash.
TEST_GRID = {"grid_methods": "all", "grid_families": "BN", "grid_nodes": "5", "grid_replicates": "1"}
TEST_GRID |= {"grid_dynamics": "springs", "train_trajectories": "500", "test_trajectories": "100"}
TEST_GRID |= {"neural_steps": "400", "isidg_warm_up": "2"}


def _remove_query(location: str) -> str:
    """Remove the query of a URL, which may hold a token."""
    return location.partition("?")[0] if "://" in location else location


def _dump_json(content: object) -> str:
    """Serialise `content` without spaces, the form in which quoteWithFiles matches {"staged":N}."""
    return json.dumps(content, separators=(",", ":"))


def _stage_location(location: str, files: list[str]) -> dict[str, int]:
    """Add `location` to `files` unless it is there, and return the placeholder for its staged name."""
    if location not in files:
        files.append(location)
    return {"staged": files.index(location)}


def _plan_dataset(name: str, samples: Iterable[Sample], locations: Mapping[Path, str]) -> DatasetPlan:
    """Plan the dataset `name` of `samples`. `locations` maps each of their paths to the location to stage."""
    files: list[str] = []
    rows = []
    for sample in samples:
        paths = {"path": sample.path} | ({"cells": sample.cells} if sample.cells else {})
        placeholders = {column: _stage_location(locations[path], files) for column, path in paths.items()}
        rows.append(sample.model_dump() | placeholders)
    indices = [row["path"]["staged"] for row in rows]
    return DatasetPlan(
        id=sanitise_file_name(name), name=name, samples=_dump_json(rows), files=files, matrix_indices=indices
    )


@dataclass(frozen=True)
class Planner:
    """The state that the parts of a plan share."""

    request: LaunchRequest
    options: Options
    source_digest: str
    origins: dict[str, str] = field(default_factory=dict)
    """The parameter or samplesheet row that names each input location."""

    def resolve_location(self, value: str, directory: str | None = None) -> str:
        """Return `value` as a URL or an absolute path, relative to `directory` or else the launch directory."""
        if value.startswith("~/"):
            return str(self.request.home_directory / value[2:])
        if "://" in value or value.startswith("/"):
            return value
        base = directory or str(self.request.launch_directory)
        return f"{base}/{value}" if "://" in base else str(Path(base, value))

    def register_input(self, value: str, origin: str, directory: str | None = None) -> str:
        """Resolve `value`, and record its location as an input file that `origin` names."""
        location = self.resolve_location(value, directory)
        self.origins.setdefault(location, origin)
        return location

    def select_values(self, sections: Sections) -> dict[str, object]:
        """Return the explicit values of the options in `sections`, and the preset unless it is the default."""
        names = {name for section in sections for name in section.model_fields}
        values = {name: value for name, value in self.options.explicit_values.items() if name in names}
        return values if self.options.preset == "default" else values | {"preset": self.options.preset}

    def create_step(
        self, values: Mapping[str, object], arguments: Sequence[str] = (), files: Sequence[str] = ()
    ) -> StepPlan:
        """Return a step with the settings `values`, which has no URL for its task to download."""
        return StepPlan(
            settings=_dump_json(dict(sorted(values.items()))),
            files=list(files),
            urls=[],
            arguments=shlex.join(arguments),
            source_digest=self.source_digest,
        )

    def plan_step(
        self, sections: Sections, overrides: Mapping[str, object] | None = None, arguments: Sequence[str] = ()
    ) -> StepPlan:
        """Plan a step that reads `sections`, with a placeholder for each file that their options name."""
        values = self.select_values(sections)
        files: list[str] = []
        urls: list[str] = []

        def stage_value(name: str, value: str) -> dict[str, int]:
            if SourceSettings in sections and name in SourceSettings.model_fields and re.match("(?i)https?://", value):
                urls.append(value)
                return _stage_location(value, files)
            return _stage_location(self.register_input(value, f"--{name}"), files)

        for name in sorted(values.keys() & {name for section in sections for name in section.get_file_options()}):
            value = self.options.effective_values[name]
            is_list = isinstance(value, tuple)
            values[name] = [stage_value(name, item) for item in value] if is_list else stage_value(name, value)
        if "mirror" in values:  # A local mirror is mounted rather than staged.
            mirror = self.resolve_location(str(values["mirror"]))
            values["mirror"] = stage_value("mirror", mirror) if re.match("(?i)https?://", mirror) else mirror
        return self.create_step(values | dict(overrides or {}), arguments, files).model_copy(update={"urls": urls})

    def plan_summary_step(self, sections: Sections, defaults: Mapping[str, str]) -> StepPlan:
        """Plan a step that records the options of `sections` and reads none of their files."""
        values = {**defaults, **self.select_values(sections)}
        for name in values.keys() - defaults.keys():
            if "://" in str(values[name]):
                value = self.options.effective_values[name]
                values[name] = ",".join(map(_remove_query, value if isinstance(value, tuple) else [value]))
        return self.create_step(values)

    def plan_method(self, name: str) -> MethodPlan:
        """Plan the tasks of the method `name`."""
        method, execution = resolve_method(name, self.options), self.options[ExecutionParameters]
        is_beeline = self.options[InputOutputParameters].mode == "beeline"
        # Above its limits, an explicitly selected method fails, and one that `all` selects gives an empty network.
        has_limits = method.max_genes or method.max_regulators or method.max_pairs
        arguments = ["--named"] if has_limits and not is_beeline and name in get_explicit_methods(self.options) else []
        # 0.2 GB is about 25 million values. arboreto is ten times slower.
        part_gigabytes = 0.02 if method.needs_pyscenic else 0.2
        return MethodPlan(
            name=name,
            step=self.plan_step((NetworkSettings, method.settings), BEELINE_OVERRIDES if is_beeline else {}, arguments),
            input_priors=method.input_priors,
            reads_dataset=needs_dataset_statistics([name], self.options),
            base=get_base_method(name, self.options),
            is_quick=method.is_quick,
            needs_pyscenic=method.needs_pyscenic,
            uses_gpu=execution.gpu and method.gains_from_gpu,
            part_gigabytes=part_gigabytes if method.splits_by_target else None,
            part_count=execution.target_parts or None,
        )

    def plan_network_steps(self, methods: Sequence[str]) -> dict[str, StepPlan]:
        """Plan the steps of --mode networks, other than those of `methods` themselves."""
        is_analysed = not self.options[RunSettings].networks_only
        pseudotime_methods = [
            name for name in get_explicit_methods(self.options) if name in METHODS and METHODS[name].needs_pseudotime
        ]
        # DERIVE_PRIORS checks the settings of a method that starts from another's network, hours before it runs.
        late_sections = [METHODS[name].settings for name in methods if METHODS[name].base_option]
        truth_sections: Sections = (*DERIVED_SECTIONS, EvidenceSettings)
        prior_sections: Sections = (*truth_sections, RunSettings, RegulonSettings, AggregateSettings, *late_sections)
        # A genome that PREPARE_REFERENCES downloads is found in the cache.
        is_downloaded = (
            "://" in self.options[GenomeSettings].genome and not self.options[InputOutputParameters].references
        )
        has_peaks = self.options[EvidenceSettings].has_peaks
        prior_sections += (GenomeSettings,) if has_peaks and not is_downloaded else ()
        python = self.resolve_scenic_python(methods)
        # Preprocessing depends only on whether there are regulons, so a new file of them does not rerun it.
        has_regulons = is_analysed and "regulons" in self.options.explicit_values
        cell_values: dict[str, object] = {"regulons": "given"} if has_regulons else {}
        cell_values |= {} if is_analysed else {"networks_only": True}
        cell_arguments = ["--no-store-products"] if self.options[ExecutionParameters].gpu else []
        scope = [f"--priors={','.join(collect_input_priors(methods))}", "--truths" if is_analysed else "--no-truths"]
        steps = {
            "references": self.plan_step(REFERENCE_SECTIONS, arguments=scope),
            "priors": self.plan_step(prior_sections, arguments=[] if python is None else [f"--scenic-python={python}"]),
            "check": self.plan_step(CHECK_SECTIONS, arguments=[f"--named={','.join(pseudotime_methods)}"]),
            "preprocess": self.plan_step(PREPROCESS_SECTIONS, cell_values, cell_arguments),
            "pyscenic": self.create_step({}, [python or "python3"]),
            "aggregators": self.plan_step((NetworkSettings, *AGGREGATOR_SECTIONS)),
            "truths": self.plan_step(truth_sections),
            "evaluation": self.plan_step(
                (NetworkSettings, EvaluationSettings, CandidateSettings, FusionSettings, AnalysisSettings)
            ),
            "study": self.plan_step((NetworkSettings, FusionSettings, RegulonSettings, AucellSettings)),
            "summary": self.plan_summary_step(RUN_SECTIONS, {}),
        }
        steps["priors"] = steps["priors"].model_copy(update={"uses_cache": has_peaks})
        if (is_analysed and (methods or has_peaks)) or needs_dataset_statistics(methods, self.options):
            flags = self.options[RunSettings].model_dump(exclude={"methods"})
            steps["dataset"] = self.plan_step((NetworkSettings, FusionSettings, *[EvidenceSettings] * has_peaks), flags)
        size = self.options[InputOutputParameters].simulate
        return steps | self.plan_simulation_steps(size, scope) if size else steps

    def plan_simulation_steps(self, size: str, scope: Sequence[str]) -> dict[str, StepPlan]:
        """Plan the simulation of a study of `size`, and the references built from it with the arguments `scope`."""
        from netmox.workflow.steps.simulate import SOURCE_FILES

        files: list[str] = []
        values = self.select_values(REFERENCE_SECTIONS) | {"species": "simulated", "no_download": True}
        values |= {name: _stage_location(file_name, files) for name, file_name in SOURCE_FILES.items()}
        matrices = [location for dataset in self.plan_datasets(None) for location in dataset.files]
        return {
            "simulate": self.create_step({}, [size], files + matrices),
            "references": self.create_step(values, scope, files),
        }

    def resolve_scenic_python(self, methods: Sequence[str]) -> str | None:
        """Return --scenic-python as a task must call it, or None if no task of `methods` runs it outside a container.

        Raise InputError if an explicitly selected method cannot run on it.
        """
        if self.request.uses_containers or not any(depends_on_pyscenic(name, self.options) for name in methods):
            return None
        python = self.options[ArboretoSettings].scenic_python or ""
        # Links are not resolved: a virtual environment's Python links to one that lacks its packages.
        if python and (path := Path(self.resolve_location(python))).is_dir():
            python = str(path / "bin" / "python")
        elif "/" in python:
            python = self.resolve_location(python)
        if not self.request.is_stub:
            explicit_methods = get_explicit_methods(self.options)
            named_methods = [name for name in explicit_methods if name != "all"]
            select_runnable_methods(named_methods, explicit_methods, self.options, python)
        return python

    def plan_datasets(self, sheet: Path | None) -> list[DatasetPlan]:
        """Plan the datasets of the simulated study, or of --input, whose staged copy is `sheet`."""
        parameters = self.options[InputOutputParameters]
        if parameters.simulate:
            from netmox.simulation.network import STUDY_SIZES

            paths = {name: Path(f"{name}.h5ad") for name in STUDY_SIZES[parameters.simulate].datasets}
            return [
                _plan_dataset(name, [Sample(dataset=name, path=path, timepoint_key="timepoint")], {path: path.name})
                for name, path in paths.items()
            ]
        input_location = self.resolve_location(str(parameters.input))
        input_name = _remove_query(input_location)
        locations = {Path(input_name): input_location}

        def resolve_path(value: str, row_label: str) -> Path:
            location = self.register_input(value, row_label, input_name.rpartition("/")[0] or "/")
            locations[Path(location)] = location
            return Path(location)

        if sheet and (rows := read_samplesheet_rows(sheet)):
            numbered_rows = list(rows)
            for row_number, fields in numbered_rows:
                if any(map(URL_USERINFO.search, fields)):
                    raise InputError(
                        f"{input_name}, row {row_number}: a URL contains credentials, which Nextflow would log. "
                        "Download the file and give its path."
                    )
            datasets = parse_samplesheet(iter(numbered_rows), input_name, resolve_path)
        else:
            datasets = create_single_dataset(Path(input_name))
        return [_plan_dataset(name, samples, locations) for name, samples in datasets.items()]

    def plan_beeline_steps(self, protocol_steps: Mapping[str, Sections]) -> dict[str, StepPlan]:
        """Plan the steps of --mode beeline, other than the methods."""
        density = self.options.explicit_values.get("muxgrn_density")
        return {
            "prepare": self.plan_step(protocol_steps["beeline_prepare"]),
            "aggregators": self.plan_step(protocol_steps["aggregators"], BEELINE_OVERRIDES),
            "score": self.plan_step((), {**BEELINE_OVERRIDES, "muxgrn_density": density}),
            "summary": self.plan_step(protocol_steps["beeline_rankers"], BEELINE_OVERRIDES),
        }

    def plan_structinfer_steps(self, protocol_steps: Mapping[str, Sections]) -> dict[str, StepPlan]:
        """Plan the steps of --mode structinfer. The test profiles run every method briefly, on one small graph."""
        test_grid = TEST_GRID if self.options[InputOutputParameters].simulate else {}
        defaults = {name: value for name, value in test_grid.items() if name not in self.options.explicit_values}
        steps = {
            "grid": self.plan_step(protocol_steps["structinfer"], defaults),
            "summary": self.plan_summary_step(protocol_steps["structinfer"], defaults),
        }
        for kind in ("classical", "neural"):
            sections = protocol_steps[f"structinfer_{kind}"]
            names = {name for section in sections for name in section.model_fields}
            values = self.select_values(sections) | {name: defaults[name] for name in names & defaults.keys()}
            values.pop("seed", None)  # Each grid point has its seed.
            steps[kind] = self.create_step(values)
        return steps
