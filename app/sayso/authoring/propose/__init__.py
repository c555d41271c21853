"""`sayso contracts learn --propose`: writes an example plan from the schemas. It calls no tool."""
