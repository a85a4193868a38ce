"""The results of the paper, recomputed."""
