"""What is timed. A task sets up, checks every result that it times, and returns its figures."""
