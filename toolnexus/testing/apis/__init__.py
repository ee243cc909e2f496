"""A module for each style: how its API sends a scripted turn, and what it alone refuses.

Each has three functions:

    whole     a reply's JSON
    rounds    a request's calls, beside the results that stand where the API looks for theirs
    faults    each other reason for which a request would be refused
"""
