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
        if how == "none":  # It only tightens, so anyone who may give work can.
            sides = conversations.sides_of(call.conversation)
            for each in (*sides, conversations[call.conversation]):
                each.allowed, each.allowed_for_good, each.allowed_once = [], [], None
                conversations.save(each)
            return "I keep no standing yes in this room now, and will ask each time."
        with conversations.changing(call.conversation) as record:
            call.require_approver(asker=record.allowed_once_for)
            if record.allowed_once is None:
                raise BridgeError(
                    "No command that can be allowed for longer has just had a yes here.",
                    "Approve its card first. One that shows a risk is allowed once only.",
                )
            rule, words = record.allowed_once
            record.allow(rule, for_good=how == "always")
        until = "until `!allow none`" if how == "always" else "until `!new`"
        return f"In this room I will run {file_name(words)} without asking, {until}."

    return RoomCommand("allow", allow, "Stop asking about the last command.", "[always|none]")
