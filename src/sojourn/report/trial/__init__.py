"""A trial in sentences, figures and a page."""
