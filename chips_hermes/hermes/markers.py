"""What an answer may hold besides its words: markers of silence, markup, and Hermes's footer."""

import re
import unicodedata

# How models write a tool call, and how the bridge writes one into a history.
CALL_MARKUP = re.compile(
    r"<(?:[\w-]{1,20}:)?(?:tool_record|tool_calls?|tool_use|function_calls?)\b[^<>\n]{0,200}>"
    r"|<(?:[\w-]{1,20}:)?(?:invoke|function) name=[^<>\n]{1,200}>|<function=[\w.-]{1,100}>"
    r"|<[|｜] ?(?:tool[_▁]calls?|DSML|python_tag)[^<>\n]{0,200}>|\[TOOL_CALLS?\]"
    r"|<\|channel\|>commentary to="
)
_SILENCES = frozenset(
    {"[SILENT]", "SILENT", "NO_REPLY", "NO REPLY", "[静默]", "静默", "[沉默]", "沉默"}
)
_LONGEST_MARKER = 64
_OPENING = re.compile(r"\[(?:SILENT|静默|沉默)\](?!\()", re.IGNORECASE)
_CLOSING = re.compile(r"(?<=[.!?。！？]) {0,3}[*_]{0,2}(?:NO_REPLY|\[SILENT\])[*_.]{0,3}$")
_END_OF_TEXT = "<|eos|>"  # Some providers leak it.
# It lists the writes that failed. Its words may be in any language, so its shape tells it.
_FOOTER = re.compile(r"\n\n⚠️[^\n]*+(?:\n++ {2}• [^\n]*+)++\s*+")
# A Hermes that was installed without its translations gives their keys in place of its words.
_FOOTER_KEYS = "\n\nexplainer.file_mutation.header\n"
_WRITE_FAILED = "⚠️ Hermes says that a write failed in this turn, so a file was not changed."


def split_footer(answer: str) -> tuple[str, str]:
    """Part the model's words from the "File-mutation verifier" lines that Hermes adds."""
    if (at := answer.rfind(_FOOTER_KEYS)) >= 0:
        return answer[:at], _WRITE_FAILED
    at = answer.rfind("\n\n⚠️")
    if at >= 0 and _FOOTER.fullmatch(answer, at):
        return answer[:at], answer[at:].strip()
    return answer, ""


def is_silence(words: str) -> bool:
    """Say whether these words are only a marker, in any case and with any marks around it."""
    words = words.strip()
    if len(words) > _LONGEST_MARKER:
        return False
    marks = "".join(each for each in words if _is_decoration(each))
    return " ".join(words.strip(marks).upper().split()) in _SILENCES


def is_silent_unasked(answer: str) -> bool:
    """Say whether a job's or a heartbeat's answer is silence, which may come with a remark."""
    words = _trimmed(split_footer(answer)[0])
    edges = (words, words.partition("\n")[0], words.rpartition("\n")[2])
    return not words or bool(_OPENING.match(words)) or any(map(is_silence, edges))


def without_markers(answer: str) -> str:
    """Take the markers off both ends of an answer. Nothing is left of one that is silence."""
    words, footer = split_footer(answer)
    kept = _trimmed(words)
    if is_silence(kept):
        return footer
    first, _, rest = kept.partition("\n")
    if _is_marker_line(first):
        kept = rest
    elif opening := _OPENING.match(kept):
        kept = kept[opening.end() :]
    rest, _, last = kept.rpartition("\n")
    if _is_marker_line(last):
        kept = rest
    elif closing := _CLOSING.search(kept, max(len(kept) - _LONGEST_MARKER, 0)):
        kept = kept[: closing.start()]
    if kept == words.strip() and not footer:
        return answer
    return "\n\n".join(filter(None, [kept.strip(), footer]))


def _is_marker_line(line: str) -> bool:
    """Tell a marker beside other words from a heading or an item, such as "- Silent"."""
    is_ordinary = line.lstrip().startswith(("- ", "* ", "#"))
    unmistakable = line.isupper() or "[" in line or "no_reply" in line.lower()
    return is_silence(line) and unmistakable and not is_ordinary


def _is_decoration(character: str) -> bool:
    is_punctuation = unicodedata.category(character).startswith("P") and character not in "[]"
    return is_punctuation or character == "`" or character.isspace()


def _trimmed(words: str) -> str:
    words = words.strip()
    end = len(words)
    while words.endswith(_END_OF_TEXT, 0, end):
        end -= len(_END_OF_TEXT)
    return words[:end].rstrip()
