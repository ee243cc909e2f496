"""What a worker and the stub agree on. The prompt holds the script, so the stub keeps no state."""

import time

START, END = "script:", ";"
DESCRIPTION = "Look up one record by its key."
RESULT_END = "=end="


class WrongResult(Exception):
    """A library finished without doing the work."""


def expect(holds, flaw):
    if not holds:
        raise WrongResult(flaw)


def prompt_for(turns=2, calls=1, tools=3, words=2, latency_ms=0):
    """All turns but the last make `calls` calls. The last says `words` words, one to a delta."""
    return f"{START}{turns},{calls},{tools},{words},{latency_ms}{END}"


def answer_of(words):
    return "".join([f" w{number}" for number in range(words)]).lstrip()


def make_functions(count, output_bytes=20, sleep_ms=0, is_async=False):
    """Tools named lookup_0, lookup_1 and so on, and a list that gets the key of each call."""
    line = 'a line of "ordinary" text, as a tool might return it\n'
    output, called = (line * (output_bytes // len(line) + 1))[:output_bytes] + RESULT_END, []

    def make(number):
        def blocking(key: str) -> str:
            if sleep_ms:
                time.sleep(sleep_ms / 1000)
            called.append(key)
            return output

        async def waiting(key: str) -> str:
            if sleep_ms:
                import asyncio

                await asyncio.sleep(sleep_ms / 1000)
            called.append(key)
            return output

        function = waiting if is_async else blocking
        function.__name__ = function.__qualname__ = f"lookup_{number}"
        function.__doc__ = DESCRIPTION
        return function

    return [make(number) for number in range(count)], called
