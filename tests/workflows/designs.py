"""Short ways to write a design."""

from pathlib import Path

import pytest

from chips_hermes.features.workflows import validation

EXAMPLES = Path(__file__).parents[3] / "shared" / "workflow-examples"
EXAMPLE_NAMES = ("approval-demo", "daily-digest", "hello-world", "review-gate")


def example(name):
    if not EXAMPLES.is_dir():
        pytest.skip("The public example designs are not in ../shared/workflow-examples.")
    return EXAMPLES / f"{name}.designer.json"


def document(*steps, name="test", trigger=None, **fields):
    start = {"id": "start", "type": "trigger", "trigger_mode": "manual"} | (trigger or {})
    return {"name": name, "nodes": [start, *steps], **fields}


def design(*steps, **fields):
    return validation.check(document(*steps, **fields)).require("test")


def node(kind, name, after, fields):
    return {"id": name, "type": kind, "after": after.split(), **fields}


def agent(name, after="start", prompt="Work.", **fields):
    return node("agent", name, after, {"prompt": prompt, **fields})


def condition(name, after, expression, **fields):
    return node("condition", name, after, {"expression": expression, **fields})


def gate(name, after="start", question="Go on?", **fields):
    return node("approval", name, after, {"question": question, **fields})


def output(name, after, **fields):
    return node("output", name, after, fields)
