"""What commands print, and the questions that they ask."""
