"""Beginning a run inside another run's call. It is stored only as part of the outermost one."""

from __future__ import annotations

from ..base.types import RunResult
from ..loop.place import Place
from ..loop.scope import Recorder, Route, Scope
from ..run import states
from ..run.record import Run
from ..run.results import result_of
from .keeper import Keeper
from .lifecycle import Lifecycle


def nest(scope: Scope, place: Place, run: Run) -> Lifecycle:
    """Begin the nested run of a call, or go on with the one that the call has."""
    outer = place.scope
    scope = scope._replace(
        whole_answers=outer.whole_answers,
        outermost=place.outermost,
        route=place.route,
        threads=outer.threads,
        span=outer.span,
    )
    life = Lifecycle(scope, _NestedKeeper(run, outer.recorder))
    if place.call["child"] is None:
        states.delegate(place.call, run)
    else:
        life.before = result_of(run, scope.model.dialect)
        if run["status"] == "pending":
            states.go_on(run)
    return life


class _NestedKeeper(Keeper):
    """Passes each write on to the outer run. It has no store, and so no journal or conversation."""

    def __init__(self, run: Run, outer: Recorder) -> None:
        self.run, self._outer = run, outer

    def before_effect(self, route: Route) -> None:
        self._outer.before_effect(route)

    def save(self, route: Route) -> None:
        self._outer.save(route)

    def keep_lease(self) -> None:
        self._outer.keep_lease()

    def end(self, scope: Scope) -> RunResult:
        return result_of(self.run, scope.model.dialect)
