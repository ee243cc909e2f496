"""Bytes to and from an HTTP server. Nothing here knows what a model or a tool is."""
