"""A row NAME/SCENE holds an interface on a large input against itself on the small one."""

from dataclasses import dataclass
from itertools import product

from bench.ratios import Row, Trial
from bench.wide import commands, daemon, functions, jobs
from bench.wide.scenes import Scene
from harness.models import Dialect

IDLE_LIMIT = 0.5
IDLERS: list[tuple[Dialect, Scene]] = [
    *product(("camunda7", "camunda8"), (Scene.SMALL, Scene.TYPES))
]


@dataclass(frozen=True)
class WideTrial(Trial):
    name: str
    scene: Scene


def idle_name(who: str, dialect: Dialect, scene: Scene) -> str:
    return f"idle-{who}-{dialect}/{scene.value}"


def _row(name: str, scene: Scene) -> Row:
    unit = "jobs/s" if name in jobs.SCENES else "ms"
    large, small = (WideTrial(f"{name}/{s.value}", unit, name, s) for s in (scene, Scene.SMALL))
    return Row(large.title, large, small, None, less_is_better=unit == "ms")


ROWS = [
    _row(name, scene)
    for module in (functions, commands, daemon, jobs)
    for name, scenes in module.SCENES.items()
    for scene in scenes
]
ROWS += [
    Row(name, Trial(name, "% of a core"), IDLE_LIMIT, 1)
    for name in (idle_name(who, *idler) for who in ("lockstep", "postgres") for idler in IDLERS)
]
