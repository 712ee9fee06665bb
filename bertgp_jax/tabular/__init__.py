"""The same engine on tables: formulas, decision trees, and explanations of other models."""
