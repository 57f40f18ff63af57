"""Interfaces that share a scene and its servers are measured together, once a round."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from bench.ratios import Trial
from bench.wide import commands, daemon, functions, jobs
from bench.wide.rows import IDLERS, WideTrial, idle_name
from bench.wide.scenes import Input, Lasting, Scene, Sizes
from bench.work import Template
from harness.models import Dialect


class Trials:
    def __init__(self, template: Template, prefix: Path, sizes: Sizes) -> None:
        self._template = template
        self._prefix = prefix
        self._sizes = sizes
        self._unused: dict[object, dict[str, float]] = {}

    def measure(self, dialect: Dialect, trial: Trial) -> list[float]:
        """Raises if a call fails, or gives another status than it should."""
        if not isinstance(trial, WideTrial):
            return [self._take("idle", trial.title, self._idle)]
        given, template = Input(trial.scene, self._sizes), self._template_for(trial.scene)
        if trial.name in jobs.SCENES:
            return [jobs.a_second(trial.name, given, template, self._prefix, dialect)]

        def calls() -> dict[str, float]:
            with template.copy() as database:
                return {
                    **functions.measure(given, database),
                    **commands.measure(given, database, self._prefix),
                    **daemon.measure(given, database, self._prefix, dialect),
                }

        return [self._take((dialect, trial.scene), trial.name, calls)]

    def _take(self, group: object, name: str, measure: Callable[[], dict[str, float]]) -> float:
        if name not in self._unused.get(group, {}):
            self._unused[group] = measure()
        return self._unused[group].pop(name)

    def _template_for(self, scene: Scene) -> Template:
        if scene is Scene.ROWS:
            return self._full
        return self._hot if scene is Scene.HOT else self._template

    @cached_property
    def _full(self) -> Template:
        print(f"Filling the tables with {self._sizes.rows:,} jobs", flush=True)
        return Lasting(self._template, "full", self._sizes.rows, keys=self._sizes.rows)

    @cached_property
    def _hot(self) -> Template:
        return Lasting(self._template, "hot", self._sizes.hot_rows, keys=1)

    @cached_property
    def _idle_templates(self) -> list[Template]:
        return [Lasting(self._template, f"idle_{number}") for number in range(len(IDLERS))]

    def _idle(self) -> dict[str, float]:
        """All at the same time, each with a database and an engine of its own."""
        with ExitStack() as servers, ThreadPoolExecutor(len(IDLERS)) as threads:
            starting = {}
            for (dialect, scene), template in zip(IDLERS, self._idle_templates, strict=True):
                database = servers.enter_context(template.copy())
                lockstep = servers.enter_context(
                    daemon.configured(Input(scene, self._sizes), database, self._prefix, dialect)
                )
                starting[dialect, scene] = threads.submit(daemon.settle, lockstep, database)
            groups = {
                idle_name(who, *idler): pids
                for idler, started in starting.items()
                for who, pids in zip(("lockstep", "postgres"), started.result(), strict=True)
            }
            return daemon.percent_of_a_core(groups, self._sizes.idle_seconds)
