"""A module for each style: how its API sends a scripted turn, and what it alone refuses.

Each has `whole`, which gives a reply's JSON, `events`, which gives the same reply as a stream, and
`faults`, which gives each reason for which a request would be refused.
"""
