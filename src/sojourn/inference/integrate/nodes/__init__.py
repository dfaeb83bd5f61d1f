"""Personal effects with no closed form: a lattice, or importance samples."""
