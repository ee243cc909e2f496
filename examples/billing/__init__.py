"""A billing assistant whose tools wait for a login or an approval. See docs/web.md."""
