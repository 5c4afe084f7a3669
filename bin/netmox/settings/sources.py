"""Options that select, download and normalise the sources of a reference directory."""

import re
from pathlib import Path, PurePath
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from netmox.settings.base import Names, Section, Source, define_file_option, define_option

CONNECT_TIMEOUT = 15
SPECIES_SYNONYMS = {
    **dict.fromkeys(("human", "homo_sapiens", "hsapiens", "hs", "9606"), "human"),
    **dict.fromkeys(("mouse", "mus_musculus", "mmusculus", "mm", "10090"), "mouse"),
}


def _normalise_species(name: str) -> str:
    return SPECIES_SYNONYMS.get(re.sub(r"[\s_-]+", "_", name.strip().lower()), name.strip())


def _split_sources(value: object) -> object:
    """Split comma-separated paths and URLs, except at a comma in a URL's userinfo or query or in an existing path."""
    values = [value] if isinstance(value, str | PurePath) else value
    if not isinstance(values, list | tuple):
        return value
    sources: list[str] = []
    for text in map(str, values):
        parts: list[str] = []
        text = re.sub(r"://[^/?#]*@", lambda userinfo: userinfo[0].replace(",", "%2C"), text)
        for part in [text] if len(text) < 256 and Path(text).is_file() else text.split(","):
            is_in_query = bool(parts) and re.match(r"\w+://.*\?", parts[-1]) and "://" not in part
            if is_in_query and not re.search(r"^[/~]|\.(gz|tsv|csv|txt|gmt|bed)$", part):
                parts[-1] += "," + part
            elif part.strip():
                parts.append(part.strip())
        sources += parts
    return list(dict.fromkeys(sources))


def _split_confidence_levels(value: object) -> object:
    return re.findall(r"[^,\s]", value.upper()) if isinstance(value, str) else value


Sources = Annotated[tuple[str, ...], BeforeValidator(_split_sources)]
Levels = Annotated[tuple[Literal["A", "B", "C", "D", "E"], ...], BeforeValidator(_split_confidence_levels)]


class GenomeSettings(Section):
    title = "Genome"
    genome: Source = define_file_option("Genome as FASTA, for the sequences of promoters and of open-chromatin peaks.")


class SourceSettings(GenomeSettings):
    title = "Reference sources"
    species: Annotated[str, AfterValidator(_normalise_species)] = define_option(
        "human", "Species of the cells. human and mouse have default sources; any other needs files.", min_length=1
    )
    no_download: bool = define_option(False, "Use no default database and send no network request.")
    databases: Names = define_option(
        (), "Databases to download in addition to the defaults, such as remap or collectri.", pyscenic=("pyscenic_tfs",)
    )
    skip_databases: Names = define_option((), "Default databases to omit, such as kegg.")
    paper_databases: bool = define_option(
        False, "Add KnockTF (1 GB) to the default databases, and use JASPAR 2024.", paper=True
    )
    mirror: str = define_option("", "URL or directory with the databases' files, used instead of the providers.")
    download_retries: int = define_option(
        3, "Retries per URL after a connection error, timeout, truncated transfer or HTTP 429 or 5xx.", ge=0, le=20
    )
    download_timeout: float = define_option(
        120, f"HTTP read timeout in seconds. If set, also the connect timeout ({CONNECT_TIMEOUT} s).", gt=0, le=3600
    )
    download_time_limit: float = define_option(7200, "Maximum seconds per source, including retries.", gt=0, le=10**6)

    tfs: Source = define_file_option("TF list: one symbol per line, or a table with a header such as Symbol or TF.")
    motifs: Source = define_file_option("Motifs in JASPAR, MEME, TRANSFAC, HOMER or CIS-BP format.")
    motif_tfs: Source = define_file_option(
        "Table of motif IDs and their TFs, for motifs that are not named after them."
    )
    promoters: Source = define_file_option("Promoters as FASTA (named GENE or GENE_1, GENE_2, ...), or TSSs as BED.")
    gtf: Source = define_file_option("Gene annotation as GTF, to locate promoters and map ChIP-seq peaks to genes.")
    ppi: Source = define_file_option("Protein interactions: STRING's protein.links file, or a table of symbol pairs.")
    ppi_info: Source = define_file_option("STRING's protein.info file, which maps its protein IDs to symbols.")
    aliases: Source = define_file_option("Table of former symbols and Ensembl IDs, each with its current symbol.")
    cistarget: Sources = define_file_option("cisTarget rankings as Feather, for scenic. May be repeated.", ())
    motif_annotations: Source = define_file_option("Motif-to-TF annotation table (.tbl) of the cisTarget rankings.")
    validation: Sources = define_file_option("Known TF-target pairs to evaluate against. May be repeated.", ())
    chip: Sources = define_file_option("ChIP-seq evidence: TF-target pairs, or peaks as BED. May be repeated.", ())
    gene_sets: Sources = define_file_option("Gene sets as GMT, for enrichment. May be repeated.", ())

    promoter_upstream: int = define_option(499, "Promoter bases upstream of the TSS.", ge=0, le=20_000)
    promoter_downstream: int = define_option(100, "Promoter bases downstream of the TSS.", ge=0, le=20_000)
    peak_distance: int = define_option(1000, "Maximum bases from a ChIP-seq peak to a target's TSS.", ge=0, le=100_000)
    dorothea_levels: Levels = define_option(("A", "B", "C"), "DoRothEA confidence levels to keep.", min_length=1)
    knocktf_min_log2fc: float = define_option(0.58, "Minimum absolute log2 fold change of a KnockTF target.", ge=0)

    @property
    def connect_timeout(self) -> float:
        """Seconds. The default is short, so that a firewall that drops packets causes an error within minutes."""
        return self.download_timeout if "download_timeout" in self.model_fields_set else CONNECT_TIMEOUT
