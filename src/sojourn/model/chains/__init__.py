"""How states follow one another."""
