"""Open-chromatin peaks: their files, their links to genes, and the motif sites in them."""
