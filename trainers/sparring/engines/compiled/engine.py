"""The `Engine` that the kernels run."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sparring.engines.compiled import chunks, optimisers
from sparring.engines.compiled.gradients import differentiate
from sparring.engines.compiled.program import Program
from sparring.engines.compiled.weights import FlatWeights
from sparring.graph.batch import Batch
from sparring.graph.steps import Blend, Compute, Minimise, Optimiser, Step
from sparring.graph.values import Value, Variable
from sparring.native.tasks import Offset, Task, in_order


class CompiledEngine:
    def weights(self, shapes: Mapping[str, tuple[int, ...]]) -> FlatWeights:
        return FlatWeights(shapes)

    def task(self, batch: Batch, *steps: Step) -> Task:
        tasks = []
        for step in steps:
            match step:
                case Compute():
                    program = Program(batch, list(step.outputs.values()))
                    tasks.append(program.task(Variable(), _writers(program, batch, step.outputs)))
                case Minimise():
                    tasks += _minimise(batch, step)
                case Blend():
                    tasks.append(_blend(step))
        return in_order(tasks)


def _writers(program: Program, batch: Batch, outputs: Mapping[str, Value]) -> Iterator[Task]:
    for name, value in outputs.items():
        column = batch.arrays[name]
        assert column.shape[1] == value.size, name
        yield chunks.write_floats(
            program.chunk, program.memory[value], value.size, column, batch.order
        )


def _minimise(batch: Batch, step: Minimise) -> tuple[Task, Task]:
    optimiser, row_share = step.optimiser, Variable()
    gradients: Any = optimiser.weights.zeros_like(optimiser.names)
    additions = differentiate(step.loss, row_share, optimiser)
    program = Program(batch, [*step.results[1:], *additions], gradients)
    endings: list[Task] = [
        chunks.add_to_mean(
            program.chunk, program.memory[value], Offset(step.means.sums, index), batch.count
        )
        for index, value in enumerate(step.means.values.values())
    ]
    endings += _writers(program, batch, step.outputs)
    return program.task(row_share, endings), _descend(optimiser, gradients)


def _descend(optimiser: Optimiser, gradients: FlatWeights) -> Task:
    rule, names = optimiser.rule, optimiser.names
    moments = (optimiser.moments.get(moment, gradients) for moment in ("first", "second"))
    regions: list[Any] = [optimiser.weights, gradients, *moments]
    return optimisers.descend(
        *(each.at(names[0]) for each in regions),
        regions[0].padded_count(names),
        optimisers.RULES.index(rule.kind),
        np.array([rule.momentum, rule.variance_momentum, rule.epsilon], np.float64),
        optimiser.steps,
        optimiser.learning_rate,
        optimiser.max_grad_norm,
    )


def _blend(step: Blend) -> Task:
    both: list[Any] = [step.target, step.source]
    starts = (each.at(step.names[0]) for each in both)
    return optimisers.blend(*starts, both[0].padded_count(step.names), step.rate.detail)
