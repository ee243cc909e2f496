"""Small tools and clocks that the client's tests share."""

from toolnexus import Answer, Clock, Tool, Toolkit, ToolResult, auth_required

LOGIN_URL = "https://example.com/login"


class FakeClock(Clock):
    def __init__(self, time=1_800_000_000.0):
        self.time = time

    def now(self):
        return self.time

    monotonic = now

    def sleep(self, seconds, cancel=None):
        self.time += seconds


class Tools(Toolkit):
    """A toolkit that logs each attempt at a call."""

    def __init__(self):
        super().__init__()
        self.log = []
        self.add("work")
        self.add("look", read_only=True, concurrency_safe=True)
        self.add("pay", needs_approval=True)
        self.add("login", after_login)
        self.add("peek", after_login, read_only=True, concurrency_safe=True)

    def add(self, name, behave=lambda args, ctx: "ok", **options):
        def execute(args, ctx):
            self.log.append((name, dict(args), ctx))
            outcome = behave(args, ctx)
            return ToolResult(outcome) if isinstance(outcome, str) else outcome

        return self.register(Tool(name, name, {"type": "object"}, "custom", execute, **options))

    @property
    def ran(self):
        return [name for name, _, _ in self.log]


def after_login(args, ctx):
    return "secret" if ctx.answer else auth_required(LOGIN_URL, "Log in")


def yes(request, **data):
    return Answer(request.id, True, data or None)


def outputs(result):
    return [made["output"] for made in result.tool_calls]


def tool_messages(messages):
    return [message["content"] for message in messages if message["role"] == "tool"]


class Recorder(list):
    """A function that keeps its calls, and so is false until the first."""

    def __init__(self, reply=lambda *given: None):
        self.reply = reply

    def __call__(self, *given):
        self.append(given)
        return self.reply(*given)
