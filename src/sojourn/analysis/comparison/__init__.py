"""One model or period against another."""
