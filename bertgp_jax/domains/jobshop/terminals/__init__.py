"""What a rule can read: the terminals, the hand-made rules, and a shop's language."""
