"""Text, files and fitted estimators as models: one file for each format."""
