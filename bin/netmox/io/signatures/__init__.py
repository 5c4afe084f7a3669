"""pySCENIC's files of gene signatures: modules and regulons."""
