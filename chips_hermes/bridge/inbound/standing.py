"""`!allow`, for the standing yes that Chips's card does not offer for `bash -c` and the like."""

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.commands import Call, RoomCommand
from chips_hermes.chips.text import file_name
from chips_hermes.errors import BridgeError

_FORMS = "Write `!allow` for this session, `!allow always`, or `!allow none` to be asked again."


def command(conversations: Conversations) -> RoomCommand:
    async def allow(call: Call) -> str:
        how = call.words.lower()
        if how not in ("", "session", "always", "none"):
            raise BridgeError("`!allow` takes the last command that a person said yes to.", _FORMS)
        with conversations.changing(call.conversation) as record:
            if how == "none":  # It only tightens, so anyone who may give work can.
                record.allowed, record.allowed_for_good, record.allowed_once = [], [], None
                return "I keep no standing yes in this room now, and will ask each time."
            call.require_approver(asker="")
            if record.allowed_once is None:
                raise BridgeError(
                    "Nobody has said yes here to a command that can be allowed for longer.",
                    "Approve its card first. One that shows a risk is allowed once only.",
                )
            rule, words = record.allowed_once
            record.allow(rule, for_good=how == "always")
        until = "until `!allow none`" if how == "always" else "until `!new`"
        return f"In this room I will run {file_name(words)} without asking, {until}."

    return RoomCommand("allow", allow, "Stop asking about the last command.", "[always|none]")
