"""Building and masking what each model is shown."""
