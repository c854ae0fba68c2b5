"""The operator's own sizing law and fleet rules, wired to the simulated world."""

from workerpool.fleet import rules
from workerpool.fleet.policy import policy_for
from workerpool.fleet.state import Fleet, Pod, Progress, Revision, Work
from workerpool.fleet.work import IDLE
from workerpool.simulation.readings import Gauge
from workerpool.simulation.scenario import Scenario
from workerpool.simulation.world import World
from workerpool.sizing import law
from workerpool.sizing.crew import Crew

REVISION = "simulated"


class Pool:
    period_seconds = 2.0

    def __init__(self, scenario: Scenario) -> None:
        self.follows_calendar = bool(scenario.spec.scaling.schedules)
        pods = scenario.opening_pods()
        self.sizing = law.Sizing(replicas=pods, wanted=pods)
        self._goal, self._policy = scenario.goal, policy_for(scenario.spec)
        self._gauge = Gauge(scenario.readings)
        self._sees_work = "holders" not in scenario.readings.hidden
        self._progress = Progress(REVISION, stable=REVISION)
        self._ready: dict[str, Pod] = {}

    def decide(self, world: World) -> None:
        now = world.trace.began_at + world.now
        sample = self._gauge.read(world)
        crew = Crew(sum(each.ready_at <= world.now for each in world.serving)) if sample.running is None else None
        self.sizing = law.size(self.sizing, sample, self._goal, world.startup_seconds, now, crew)
        target = self.sizing.replicas
        if target == len(world.serving):
            return  # Outside a rollout, the rules have nothing to do.
        work = _work(world) if self._sees_work and target < len(world.serving) else {}
        fleet = Fleet(REVISION, (Revision(REVISION, len(world.serving), self._pods(world), world.concurrency),), work)
        step = rules.next_step(fleet, target, self._policy, self._progress, now)
        self._progress = step.progress
        for scale in step.scale:
            world.scale(scale.replicas, dict(scale.deletion_costs))

    def _pods(self, world: World) -> tuple[Pod, ...]:
        # A Ready pod does not change, and making each afresh would take most of a large fleet's time.
        known, began_at = self._ready, world.trace.began_at
        self._ready = {
            worker.name: known.get(worker.name) or Pod(worker.name, began_at + worker.ready_at)
            for worker in world.serving
            if worker.ready_at <= world.now
        }
        return (
            *self._ready.values(),
            *(
                Pod(each.name, booting_until=began_at + each.ready_at)
                for each in world.serving
                if each.ready_at > world.now
            ),
            *(Pod(worker.name, draining=True) for worker in world.draining()),
        )


def _work(world: World) -> dict[str, Work]:
    now = world.now
    return {
        worker.name: Work(len(since), now - min(since), now - max(since))
        if (since := world.held_since(worker))
        else IDLE
        for worker in world.serving
    }
