"""From draws to contrasts, scores and tests."""
