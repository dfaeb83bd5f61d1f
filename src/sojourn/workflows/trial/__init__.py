"""The trial workflows: from a table to arms and phases, and from those to findings."""
