"""Dreamer as the training loop sees it: an actor, a learner beside it, and the replay between them."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch

from playmill.agents.agent import Agent
from playmill.agents.agent_file import Storable
from playmill.agents.dreamer.agent import DreamerAgent
from playmill.agents.dreamer.model import Model
from playmill.engine.device import Device
from playmill.errors import InputError
from playmill.files import Arrays
from playmill.learners.dreamer.actor import Actor
from playmill.learners.dreamer.pacing import Pacer
from playmill.learners.dreamer.process import SchoolProcess
from playmill.learners.dreamer.recorder import Recorder
from playmill.learners.dreamer.replay import REPLAY, Catalogue, Replay, step_dtype
from playmill.learners.dreamer.school import Plan, School
from playmill.learners.dreamer.settings import DreamerSettings
from playmill.learners.dreamer.sizing import rough_bytes, threads_for
from playmill.learners.dreamer.update import first_state
from playmill.learners.dreamer.worlds import World
from playmill.learners.learner import Metrics, require_bytes, seed_for, side_by_side, timed

_WEIGHTS, _GAMES = 0, 1
_SECONDS_PER_ROW, _SECONDS_BETWEEN_LOOKS = 1.0, 0.01
_MAX_TURNS = 256


class Dreamer:
    """It iterates only within `working`."""

    def __init__(
        self, world: World, settings: DreamerSettings, seed: int, threads: int, device: Device
    ) -> None:
        self.world, self._settings, self._device = world, settings, device
        self._seed = seed
        if settings.actor_on_gpu and not device.queued:
            raise InputError("dreamer.actor_on_gpu needs --device cuda")
        require_bytes(rough_bytes(world.spaces, settings), "dreamer's batch, length, horizon and network")
        self.model = Model(world.spaces, settings.network)
        """With the newest snapshot."""
        self._threads = threads_for(self.model, settings, threads)
        self._start = first_state(self.model, self.model.initial_weights(seed_for(seed, _WEIGHTS, 0)))
        self.school: School | SchoolProcess | None = None
        self.steps = self.iterations = 0
        self._halted = threading.Event()
        self._best: Arrays = {"best_weights": np.zeros(0, np.float32), "best_strength": np.zeros(0)}
        self._unpublished = 0
        """Updates since the last snapshot."""

    @contextmanager
    def working(self, folder: Path) -> Iterator[None]:
        """Starts the learner and, once that is warm, the actor. The actor is the first to stop."""
        settings, world = self._settings, self.world
        with ExitStack() as stack:
            demos = self._open_school(stack, folder, imitates=False)
            replay = Replay(folder / REPLAY, step_dtype(world.spaces), world.source, settings.replay_gb * 1e9)
            self._replay = stack.enter_context(closing(replay))
            # After a crash, replay has the steps that came after the checkpoint.
            self._counted = decisions = max(self.steps, replay.decisions())
            missing = 0 if demos else max(0, settings.start_after - sum(replay.catalogue().values()))
            self._pacer = Pacer(settings, decisions + missing)
            seed = seed_for(self._seed, _GAMES, decisions)
            environment = stack.enter_context(world.playing(seed, folder))
            recorder = Recorder(environment, world.spaces.names, replay, decisions)
            self._actor = Actor(
                environment, world.controls, recorder, self.model, seed, settings.actor_on_gpu
            )
            if settings.rate:
                stack.enter_context(
                    self._actor.playing(None if world.keeps_time else settings.rate, self._halted)
                )
                stack.callback(self.halt)
            yield

    def halt(self) -> None:
        self._halted.set()
        self.world.halt()

    def _open_school(self, stack: ExitStack, folder: Path, imitates: bool) -> Catalogue:
        """Gives the demonstrations."""
        settings = self._settings
        process = stack.enter_context(closing(SchoolProcess())) if settings.own_process else None
        demos = self.world.demos(folder, self._seed)
        plan = Plan(
            self.world.spaces, settings, demos, self._device.name, self._seed, self._threads, imitates
        )
        if process:
            process.begin(plan, self._start)
        self.school, self._start = process or stack.enter_context(closing(School(plan, self._start))), {}
        return demos

    def iterate(self, progress: float) -> Metrics:
        recorder, counted = self._actor.recorder, self._counted
        updates, metrics = (self._keep_up if self._settings.rate else self._take_turns)(progress)
        self.steps = self._counted = recorder.decisions
        self.iterations += 1
        metrics["train_ratio"] = updates * self._settings.batch_steps / max(1, self.steps - counted)
        if episodes := _taken(recorder.episodes):
            metrics["episode/return"], metrics["episode/length"] = np.mean(episodes, 0).tolist()
        if delays := list(self._actor.delays):
            metrics["actor/decision_ms"], metrics["actor/p99_ms"] = (
                1e3 * np.percentile(delays, [50, 99])
            ).tolist()
        return metrics

    def state(self) -> Arrays:
        """The learner answers between updates, so its part is of one moment."""
        state = self.school.state() if self.school else self._start
        return state | self._best | {"counts": np.array([self.steps, self.iterations])}

    def restore(self, state: Arrays) -> None:
        self._start = dict(state)
        self.steps, self.iterations = self._start.pop("counts").tolist()
        self._best = {name: self._start.pop(name) for name in self._best}
        self.model.use(torch.from_numpy(state["weights"]))

    def latest(self) -> Storable:
        if self._unpublished:
            self._publish()
        return self.world.agent(self.model, "latest")

    def rate_latest(self, strength: Sequence[float]) -> None:
        """A policy can wander once its replay has few failures to learn from, so the best is kept."""
        if list(strength) >= self._best["best_strength"].tolist():
            self._best = {
                "best_weights": self.model.weights.numpy().copy(),
                "best_strength": np.array(strength, float),
            }

    def agent(self) -> Storable:
        """The best that was rated; else the latest."""
        if not self._best["best_weights"].size:
            return self.latest()
        best = Model(self.model.spaces, self.model.settings)
        best.use(torch.from_numpy(self._best["best_weights"]))
        return self.world.agent(best, "best")

    def other_agents(self) -> list[Storable]:
        return [self.latest()] if self._best["best_weights"].size else []

    def start_from(self, agent: Agent) -> None:
        assert isinstance(agent, DreamerAgent)
        self.start_with(agent.model)

    def start_with(self, model: Model) -> None:
        if (model.spaces, model.settings) != (self.model.spaces, self.model.settings):
            raise InputError("init: it has another network, or other observations, than this run")
        self._start = first_state(self.model, self.model.weights.copy_(model.weights).numpy())

    def _take_turns(self, progress: float) -> tuple[int, Metrics]:
        """The actor plays for the next round while the learner works off the last, so the run repeats."""
        assert self.school
        settings, metrics = self._settings, Metrics()
        wanted = settings.publish_every * settings.batch_steps / settings.train_ratio / settings.games
        updates = self._pacer.take(self._actor.recorder.decisions, 2**62)
        learn = partial(self._learn, self._replay.catalogue(), updates, progress, metrics)
        side_by_side([learn, partial(self._actor.play, min(math.ceil(wanted), _MAX_TURNS))])
        if updates:
            self._publish()
        return updates, metrics

    def _keep_up(self, progress: float) -> tuple[int, Metrics]:
        assert self.school
        end, reports = time.perf_counter() + _SECONDS_PER_ROW, list[Metrics]()
        while time.perf_counter() < end and not self._halted.is_set():
            if self._actor.failure:
                raise self._actor.failure
            if self._pacer.take(self._actor.recorder.decisions, 1):
                reports.append({})
                self._learn(self._replay.catalogue(), 1, progress, reports[-1])
                if self._unpublished >= self._settings.publish_every:
                    self._publish()
            else:
                self.school.check()
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        totals = {name: sum(each[name] for each in reports) for name in (reports[0] if reports else ())}
        return len(reports), {
            name: total if name.startswith("time/") else total / len(reports)
            for name, total in totals.items()
        }

    def _learn(self, catalogue: Catalogue, updates: int, progress: float, metrics: Metrics) -> None:
        assert self.school
        self.school.check()
        if updates:
            with timed(metrics, "learn"):
                metrics |= self.school.learn(catalogue, updates, progress)
            self._unpublished += updates

    def _publish(self) -> None:
        assert self.school
        weights, self._unpublished = torch.from_numpy(self.school.weights()), 0
        self.model.weights.copy_(weights)
        self._hand_over(weights)

    def _hand_over(self, weights: torch.Tensor) -> None:
        # The training loop stops a run that has diverged. Until then the actor keeps what it has.
        if weights.isfinite().all():
            self._actor.publish(weights)


def _taken(items: list) -> list:
    """Empties a list that another thread may be adding to."""
    taken = items[:]
    del items[: len(taken)]
    return taken
