"""The results of consolidation."""

import json
from datetime import datetime
from typing import Any, Literal

from remanent.model.cards import Paint, card
from remanent.model.records import Record, Shape
from remanent.model.rendering import inline, paragraphs
from remanent.model.results import (
    Result,
)
from remanent.model.text import one_line, printable


class ResultWithErrors(Result):
    errors: list[str] = []

    @property
    def failed(self) -> bool:
        return bool(self.errors)


class ConsolidateResult(ResultWithErrors):
    status: Literal["ok", "partial", "failed"]
    answerer: str
    stages: dict[str, dict[str, int]]
    waiting: list[str]
    """The stages in which records wait for an endpoint or an agent."""
    a_model_would: list[str] = []
    """With no language model: what one would add in the stages that wait."""
    usage: dict[str, int] = {}
    """With an endpoint: its `calls`, `input_tokens` and `output_tokens`."""
    added: list[str] = []
    """For `consolidate_submit`: the ids of the records that the answer created."""

    def render(self, paint: Paint) -> str:
        lines = [f"{paint(self.status, 'warning' if self.errors else 'good')}, by {self.answerer}"]
        lines += [f"  {stage}: {inline(counts)}" for stage, counts in self.stages.items() if counts]
        lines += [f"Added: {', '.join(self.added)}"] * bool(self.added)
        lines += [f"  endpoint: {inline(self.usage)}"] * bool(self.usage)
        if self.a_model_would:
            lines.append(f"A language model would also {'; '.join(self.a_model_would)}.")
            lines.append("Set `llm_url`, or ask a connected agent to consolidate your memory.")
        elif self.waiting:
            lines.append(f"Waiting for an endpoint, or an agent's `consolidate_next`: {', '.join(self.waiting)}.")
        return "\n".join(lines + [f"error: {one_line(error)}" for error in self.errors])


class ReplayResult(ResultWithErrors):
    processed: int = 0
    skipped: int = 0
    gated: int = 0
    waiting: int = 0
    refused_service: int = 0
    missing: int = 0
    claims: dict[str, int] = {}
    """How many claims the admission gate admitted, and how many it refused."""
    warnings: list[str] = []


class TaskView(Shape):
    id: str
    stage: str
    space: str
    instructions: str
    inputs: list[dict[str, Any]]
    context: list[dict[str, Any]]
    answer_schema: dict[str, Any]
    expires_at: datetime


class TaskResult(Result):
    task: TaskView | None

    def render(self, paint: Paint) -> str:
        return "\n".join(_task_lines(self.task)) or "No task waits."


class CompareResult(ResultWithErrors):
    verdict: str
    """same, replacement, contradiction, compatible or undecided."""
    task: TaskView | None = None

    def render(self, paint: Paint) -> str:
        return "\n".join([self.verdict, *map(one_line, self.errors), *_task_lines(self.task)])


class AtomiseResult(ResultWithErrors):
    atoms: list[Record]
    changed: bool
    task: TaskView | None = None

    def render(self, paint: Paint) -> str:
        return _render_records(self.atoms, self.errors, self.task, paint)


class PersonaResult(ResultWithErrors):
    record: Record | None
    task: TaskView | None = None

    def render(self, paint: Paint) -> str:
        return _render_records([self.record] if self.record else [], self.errors, self.task, paint)


def _task_lines(task: TaskView | None) -> list[str]:
    task_json = (
        printable(json.dumps(task.model_dump(mode="json"), ensure_ascii=False, separators=(",", ":"))) if task else ""
    )
    return ["Answer this with `consolidate_submit`, giving its id as `task`:", task_json] if task else []


def _render_records(records: list[Record], errors: list[str], task: TaskView | None, paint: Paint) -> str:
    failures = [f"error: {one_line(error)}" for error in errors]
    return paragraphs([*(card(record, paint) for record in records), *failures, *_task_lines(task)])
