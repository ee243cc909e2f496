"""The toolnexus conformance suite: cases are data, drivers report, the runner judges."""
