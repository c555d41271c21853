"""A five-call task with a scripted model that takes a second a call: one plan, or a tool loop."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import httpx2
import uvicorn
from fastapi import FastAPI
from mcp import Client
from tokenizers import Tokenizer

from benchmarks.contenders import bare_client, call, finish, settings, user
from benchmarks.figures import Measurement, Samples, temporary_folder, time_ms
from sayso.cli.server.hosting import listen, url_of
from sayso.core.request import Request
from sayso.runtime.bootstrap import open_service

INTENT = "Start at account 1 and follow five accounts, each numbered as the last one's balance."
PLAN = """```python
cents = 1
for _ in range(5):
    cents = ledger.account(number=cents).cents
answer(f"The last balance is {cents}.")
```"""
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
Json = dict[str, Any]


def _reply(request: Json) -> Json:
    if "tools" not in request:
        return {"content": PLAN}
    results = [json.loads(m["content"]) for m in request["messages"] if m["role"] == "tool"]
    cents = results[-1]["cents"] if results else 1
    if len(results) == 5:
        return {"content": f"The last balance is {cents}."}
    function = {"name": "account", "arguments": json.dumps({"number": cents})}
    return {"tool_calls": [{"id": f"call{len(results)}", "type": "function", "function": function}]}


@asynccontextmanager
async def _model(prompts: list[str]) -> AsyncIterator[str]:
    app = FastAPI()

    @app.post("/chat/completions")
    async def complete(request: Json) -> Json:
        parts = [m.get("content") or m["tool_calls"] for m in request["messages"]]
        parts += request.get("tools", [])
        prompts.extend(part if isinstance(part, str) else json.dumps(part) for part in parts)
        await asyncio.sleep(1)
        message = {"role": "assistant", **_reply(request)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        about = {"id": "1", "object": "chat.completion", "created": 1, "model": "scripted"}
        return about | {"choices": [choice]}

    with listen("127.0.0.1", 0) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        serving = asyncio.create_task(server.serve([listener]))
        yield url_of(listener)
        server.should_exit = True
        await serving


async def _loop(model: httpx2.AsyncClient, client: Client) -> None:
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
        for tool in (await client.list_tools()).tools
    )
    tools = [{"type": "function", "function": function} for function in functions]
    messages: list[Json] = [{"role": "user", "content": INTENT}]
    while True:
        reply = await model.post("/chat/completions", json={"messages": messages, "tools": tools})
        messages.append(message := reply.json()["choices"][0]["message"])
        if "tool_calls" not in message:
            return
        for asked in message["tool_calls"]:
            name, args = asked["function"]["name"], json.loads(asked["function"]["arguments"])
            result = json.dumps(await call(client, name, **args))
            messages.append({"role": "tool", "tool_call_id": asked["id"], "content": result})


async def planning() -> AsyncIterator[Measurement]:
    prompts: list[str] = []
    tokenizer, found = Tokenizer.from_pretrained(TOKENIZER).compile(), []
    with temporary_folder() as folder:
        async with (
            _model(prompts) as url,
            open_service(settings(folder, model="openai:scripted", model_url=url)) as service,
            httpx2.AsyncClient(base_url=url, trust_env=False) as model,
            bare_client() as client,
        ):
            planned = partial(finish, service, user(0), Request(intent=INTENT), "ANSWERED")
            assert (await planned()).usage.tool_calls == 5
            for contender in (planned, partial(_loop, model, client)):
                prompts.clear()
                times = Samples([await time_ms(contender) / 1000 for _ in range(3)], "s")
                found.append((times, sum(len(tokenizer.encode(p).ids) for p in prompts) // 3))
    (ours, our_tokens), (theirs, their_tokens) = found
    ratio = theirs.median / ours.median
    text = (
        f"{ratio:.1f} times faster. Sayso {ours}, {our_tokens:,} prompt tokens; "
        f"a tool loop {theirs}, {their_tokens:,}"
    )
    yield Measurement("Five calls, a model that takes 1 s", text, "at least 3 times", ratio >= 3)
