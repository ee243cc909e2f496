"""Where tools come from. A source only makes `Tool`s, and loads on first use."""
