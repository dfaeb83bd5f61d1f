"""With one state and one outcome, a model with personal effects is an ordinary mixed model."""
