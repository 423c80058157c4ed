"""Makes calls with ConnectOnion's unmodified SDK: one line of JSON in, one out, for each."""

import json
import sys
from typing import Any

from connectonion import address, connect  # type: ignore[import-untyped]


def call(request: dict[str, Any]) -> dict[str, Any]:
    keys = address.recover(request["phrase"]) if request["phrase"] else False
    remote = connect(request["address"], relay_url=f"ws://{request['at']}", keys=keys)
    if "tool" in request:
        result = remote.call(request["tool"], **request["args"])
        return {"ok": result.ok, "error": result.error}
    code = request.get("invite")
    options = {"on_onboard": lambda *_: {"invite_code": code}} if code else {}
    try:
        replies = [
            remote.input(text, images=request.get("images"), timeout=120, **options).text
            for text in request["texts"]
        ]
    except ConnectionError as error:
        return {"error": str(error)}
    return {"replies": replies}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(call(json.loads(line))), flush=True)
