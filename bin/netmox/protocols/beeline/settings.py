from typing import Annotated

from pydantic import BeforeValidator, Field

from netmox.methods.registry import METHODS
from netmox.settings.base import Section, Sections, Source, _split_commas, define_file_option, define_option
from netmox.settings.cells import NormalisationSettings, ReadSettings
from netmox.settings.consensus import AGGREGATOR_SECTIONS, AggregateSettings
from netmox.settings.priors import MotifSettings, PpiSettings
from netmox.settings.run import NetworkSettings, RunSettings
from netmox.settings.sources import Sources

DEFAULT_BEELINE_METHODS = ("pidc", "genie3", "grnboost2", "ppcor", "leap", "scode", "sincerities", "grisli", "singe")
"""The BEELINE methods whose size limits allow 1,500 genes."""


class BeelineSettings(Section):
    title = "BEELINE"
    beeline_genes: Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(_split_commas)] = define_option(
        (), "Numbers of non-TF genes to select by GeneOrdering.csv, such as 500,1000. By default, all genes are used."
    )
    beeline_tfs: Source = define_file_option("TF list for --beeline-genes. It does not restrict the regulators.")
    beeline_truth: Sources = define_file_option("Additional ground truth for every dataset. May be repeated.", ())


_METHOD_SECTIONS = (section for method in METHODS.values() if method.is_self_contained for section in method.sections)
DATASET_SECTIONS: Sections = (BeelineSettings, ReadSettings, NormalisationSettings)
RANKER_SECTIONS: Sections = tuple(dict.fromkeys((MotifSettings, PpiSettings, *_METHOD_SECTIONS, *AGGREGATOR_SECTIONS)))

BEELINE_STEPS: dict[str, Sections] = {
    "beeline_prepare": (RunSettings, AggregateSettings, *DATASET_SECTIONS, MotifSettings, PpiSettings),
    "aggregators": (NetworkSettings, *AGGREGATOR_SECTIONS),
    "beeline_rankers": (NetworkSettings, *RANKER_SECTIONS),
}
BEELINE_SECTIONS: Sections = tuple(section for step in BEELINE_STEPS.values() for section in step)
