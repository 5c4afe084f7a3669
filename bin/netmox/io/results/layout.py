"""The paths of the result files, relative to the output directory."""

from netmox.io.files import sanitise_file_name

FORMAT_VERSION = 1
MANIFEST_PATH = "pipeline_info/run.json"
REPORT_PATH = "report.html"
AUCELL_FILE = "aucell.h5ad"  # In a dataset's analysis directory.
RESULT_DIRECTORIES = ("networks", "evaluation", "qc", "processed", "pipeline_info")


def get_network_path(dataset: str, group: str, method: str) -> str:
    return f"networks/{sanitise_file_name(dataset)}/{group}/{method}.tsv"


def get_gene_fates_path(dataset: str) -> str:
    return f"qc/gene_fates/{sanitise_file_name(dataset)}.tsv"


def get_study_directory(dataset: str) -> str:
    return f"analysis/{sanitise_file_name(dataset)}"


def get_processed_path(dataset: str) -> str:
    return f"processed/{sanitise_file_name(dataset)}.h5ad"
