reports:
  "**/qc/cells.tsv":
    display: Cells removed by each rule
  "**/qc/groups.tsv":
    display: Groups, and why any was skipped
  "**/qc/networks.tsv":
    display: Networks and their sizes
  "**/evaluation/summary.tsv":
    display: Precision beside its controls
  "**/pipeline_info/inputs.txt":
    display: What the input files hold
