"""SHAP of a tree ensemble's score, which is a sum over leaves, so nothing is compiled."""
