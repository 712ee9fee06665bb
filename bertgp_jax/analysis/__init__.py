"""Host-side analysis of given rules: simplification, importance and fronts."""
