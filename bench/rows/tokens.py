"""What the bridge and its plugin add to the model's prompt."""

import json
from collections.abc import Callable
from pathlib import Path

from bench.bare import Bare
from bench.figure import Figure
from bench.rig import MESSAGE, on_real_hermes, version_of
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.model import Request, ScriptedModel

TOKENIZER = "openai-community/gpt2"
_TURNS = 3


async def tokens(folder: Path) -> list[Figure]:
    """Tokens that a plain turn has more than a bare client's, on a Hermes without the plugin."""
    count = _counter()
    # The two folders' names are as long as each other, since Hermes's own prompt holds its paths.
    with ScriptedModel() as model:
        async with on_real_hermes(folder / "with", model) as rig:
            version, turns = await version_of(rig.bare), []
            for _ in range(_TURNS):
                await rig.turn(rig.chips.home)
                turns.append(model.requests[-1])
        async with ScratchHermes(folder / "bare" / "hermes", model) as hermes:
            client = Bare(hermes.url, hermes.key)
            async with client.http:
                await client.run({"input": MESSAGE})
        bare = model.requests[-1]
    system, tools, message = (
        count(ours) - count(theirs)
        for ours, theirs in zip(_parts(turns[0]), _parts(bare), strict=True)
    )
    changes = len({_parts(turn)[:2] for turn in turns}) - 1
    return [
        Figure(
            f"Hermes {version}: tokens added to a plain turn", system + tools + message, "", 2000
        ),
        Figure("In the instructions", system, ""),
        Figure("In the list of tools", tools, ""),
        Figure("In the message", message, ""),
        Figure("A bare client's whole prompt", sum(map(count, _parts(bare))), ""),
        Figure(f"Changes of the instructions or tools in {_TURNS} turns", changes, "", 0),
    ]


def _parts(request: Request) -> tuple[str, str, str]:
    """Give the system prompt, the tools as compact JSON, and the newest message."""
    tools = json.dumps(request.body["tools"], ensure_ascii=False, separators=(",", ":"))
    return request.system, tools, request.message


def _counter() -> Callable[[str], int]:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_pretrained(TOKENIZER).compile()
    except Exception as error:  # It raises whatever its HTTP library does.
        raise RuntimeError(f"Could not fetch {TOKENIZER} from Hugging Face: {error}") from error
    return lambda text: len(tokenizer.encode(text).ids)
