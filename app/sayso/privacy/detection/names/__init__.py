"""Finding people's names with word lists and cues."""
