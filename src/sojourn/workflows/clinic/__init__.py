"""What a clinic asks beyond spells: of one patient's care, and of who needs attention."""
