"""Differential fuzzing: made-up scenarios on two ports. The only part that needs hypothesis."""
