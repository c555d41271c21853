"""REST services: reads an OpenAPI document, offers its operations as tools, and calls them."""
