"""What a clinic asks of a diary: drugs, types, freedom, cycles and who needs attention."""
