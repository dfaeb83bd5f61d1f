"""From typed text to numbers, dates and times."""
