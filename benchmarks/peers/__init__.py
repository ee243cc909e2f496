"""One module for each library, used as its own docs advise. Each is imported in its own process.

`agent(url, functions, stream)` returns a function from a prompt to the model's last text.
`ASYNC` says whether that function, and the tools, are coroutines.
"""

MAX_TURNS = 10_000
