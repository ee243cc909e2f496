"""Speed and size beside other libraries. docs/performance.md has the method and the figures."""
