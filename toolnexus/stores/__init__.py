"""Where conversations and halted runs are kept. A store holds text; it never runs a tool."""
