"""The option sections that each command accepts."""

from netmox.methods.registry import METHODS
from netmox.settings.analysis import AnalysisSettings
from netmox.settings.base import Section, Sections
from netmox.settings.cells import PREPROCESS_SECTIONS, GeneQcSettings, NormalisationSettings, ReadSettings
from netmox.settings.consensus import AGGREGATE_SECTIONS
from netmox.settings.evaluation import ComparisonSettings, EvaluationSettings
from netmox.settings.fusion import EvidenceSettings
from netmox.settings.priors import MotifSettings, PpiSettings
from netmox.settings.pseudotime import PseudotimeSettings
from netmox.settings.run import CorrelationSettings, NetworkSettings, RunSettings
from netmox.settings.sources import GenomeSettings, SourceSettings
from netmox.settings.study import AucellSettings, RegulonSettings, RegulonSizeSettings, SampleSettings


def _deduplicate_sections(*sections: type[Section]) -> Sections:
    return tuple(dict.fromkeys(sections))


DERIVED_SECTIONS: Sections = (MotifSettings, PpiSettings)
PRIOR_SECTIONS: Sections = (*DERIVED_SECTIONS, EvidenceSettings, GenomeSettings)
METHOD_SECTIONS: Sections = _deduplicate_sections(
    *(section for method in METHODS.values() for section in method.sections)
)

REFERENCE_SECTIONS: Sections = (SourceSettings, GenomeSettings, *DERIVED_SECTIONS)
INFER_SECTIONS: Sections = _deduplicate_sections(
    ReadSettings,
    NormalisationSettings,
    SampleSettings,
    PseudotimeSettings,
    *PRIOR_SECTIONS,
    CorrelationSettings,
    *METHOD_SECTIONS,
)
SCORE_SECTIONS: Sections = (AucellSettings, RegulonSizeSettings, GeneQcSettings, ReadSettings)
RUN_SECTIONS: Sections = _deduplicate_sections(
    RunSettings,
    SourceSettings,
    GenomeSettings,
    *PREPROCESS_SECTIONS,
    *PRIOR_SECTIONS,
    CorrelationSettings,
    NetworkSettings,
    *METHOD_SECTIONS,
    *AGGREGATE_SECTIONS,
    EvaluationSettings,
    ComparisonSettings,
    RegulonSettings,
    RegulonSizeSettings,
    AucellSettings,
    AnalysisSettings,
)
