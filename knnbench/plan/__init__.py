"""What to measure: a case, the user's options, the presets, and the plan made from them."""
