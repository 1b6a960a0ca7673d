"""Tells a tool call that the model wrote out as words, and that so never ran."""

import re

from chips_hermes.hermes.markers import CALL_MARKUP
from chips_hermes.turn import markdown

REASON = "The model wrote out a tool call as words, so that call did not run"
NOTE = (
    "Your last answer held a tool call, or a tool's record, written out as words. It did not run, "
    "and that answer was not posted. A tool runs only when you call it as a tool."
)
# After such a tag comes a call, where in a sentence about it come more words.
_CALL = re.compile(r"\s*+(?:$|[<{\[]|called:|[\w.:-]++\s*+(?:$|[<{\[(]))")
_LOOKED_AT, _LONGEST_LINE = 200, 5000


def may_hold_a_call(answer: str) -> bool:
    """Say, without parsing, whether `holds_a_call` is worth asking."""
    return CALL_MARKUP.search(answer) is not None


def holds_a_call(answer: str) -> bool:
    """Say whether an answer has such markup outside its code and its quotations."""
    lines = markdown.prose(answer) if may_hold_a_call(answer) else ()
    suspects = (line for _, line in lines if CALL_MARKUP.search(line) and line.lstrip()[0] != ">")
    for _, line in zip(range(_LOOKED_AT), suspects, strict=False):
        code = [span for span in markdown.spans(line[:_LONGEST_LINE]) if span.kind == "code"]
        for tag in CALL_MARKUP.finditer(line):
            quoted = any(span.start <= tag.start() < span.end for span in code)
            if not quoted and _CALL.match(line, tag.end()):
                return True
    return False
