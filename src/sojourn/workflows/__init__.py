"""From a diary or a cohort to everything that its report shows."""
