"""Views of a finished report. Nothing here runs or judges a case."""
