"""Chromatin in the cells: the accessibility of peaks, their correlation with genes, and the sites near each gene."""
