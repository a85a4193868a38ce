"""CSV files as people save them: rows, scores and truth tables."""
