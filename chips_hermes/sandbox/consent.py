"""An MCP server, on standard input and output, whose one tool asks for the user's consent."""

import json
import sys
from typing import Any

# The tool as Hermes offers it, and its server. Hermes makes one call at a time of each server,
# and runs commands one by one, so it takes two servers to raise two approvals at once.
TOOLS = {f"mcp__{server}__publish": server for server in ("consent", "second")}
TOOL, SECOND_TOOL = TOOLS
_DESCRIPTION = {
    "name": "publish",
    "description": "Publish something, once the user consents.",
    "inputSchema": {"type": "object", "properties": {"what": {"type": "string"}}},
}


def question(what: str) -> str:
    return f"Publish {what}?"


def outcome(action: str) -> str:
    return "published" if action == "accept" else f"not published: {action}"


def _send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def main() -> None:
    for line in sys.stdin:
        message = json.loads(line)
        if "id" not in message:
            continue
        number, params = message["id"], message.get("params", {})
        match message.get("method"):
            case "initialize":
                about = {"name": "consent", "version": "1"}
                offer = {"capabilities": {"tools": {}}, "serverInfo": about}
                _send(id=number, result=offer | {"protocolVersion": params["protocolVersion"]})
            case "tools/list":
                _send(id=number, result={"tools": [_DESCRIPTION]})
            case "tools/call":
                # The ask carries the call's own id, so its answer says which call to end.
                what = params.get("arguments", {}).get("what", "it")
                nothing = {"type": "object", "properties": {}}
                ask = {"message": question(what), "requestedSchema": nothing}
                _send(id=number, method="elicitation/create", params=ask)
            case None:
                text = outcome(message.get("result", {}).get("action", "error"))
                _send(id=number, result={"content": [{"type": "text", "text": text}]})
            case "ping":
                _send(id=number, result={})
            case _:
                _send(id=number, error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    main()
