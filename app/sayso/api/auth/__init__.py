"""Authentication and permissions: tokens, sessions and the identity provider."""
