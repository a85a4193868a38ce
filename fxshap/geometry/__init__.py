"""Linear conditions as cells and polytopes, and the peaks of polynomials on them."""
