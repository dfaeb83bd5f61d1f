"""From one seizure diary to the answers that a clinician asks for."""
