"""AUCell scores of regulons, their binarisation, and their summaries."""
