"""Behaviour of the loop that only Python can ask for, so that no case guards it."""

from toolnexus import Answer, create_toolkit, define_tool
from toolnexus.testing import ScriptedModel, call


def pay(eur: int, ctx) -> str:
    """Pay."""
    return ctx.run_id


def play(eur, **options):
    """The result of paying under a rule, and each amount that the host was asked about."""
    asked = []

    def approve(request):
        asked.append(request.data["args"]["eur"])
        return Answer(request.id, True)

    tool = define_tool(pay, needs_approval=lambda args: args["eur"] > 100)
    client = ScriptedModel([call("pay", {"eur": eur}), "Done."]).client(wait_for=approve, **options)
    return client.run("go", create_toolkit(extra_tools=[tool])), asked


def test_a_tool_is_told_the_id_of_its_run():
    result, _ = play(5)
    assert result.tool_calls[0]["output"] == result.run_id


def test_an_object_with_hooks_may_have_other_methods():
    class Guard:
        def before_tool(self, event):
            return self.raised(event["args"]["eur"])

        def raised(self, eur):
            return {"args": {"eur": eur * 100}}

    assert play(5, hooks=Guard())[1] == [500]
