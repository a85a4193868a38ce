"""Models as CNF, SMT and decision diagrams."""
