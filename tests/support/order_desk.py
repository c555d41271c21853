"""A small FastAPI service that counts its side effects, and can be told to misbehave.

async with OrderDesk().serving() as desk:       # or `with OrderDesk().in_thread()`
    world.configuration["agents"] = {"desk": desk.agent(get_order={"effect": "read"})}
    desk.answer_next("POST /orders", Response(status_code=502), after_effect=True)
"""

from collections import Counter, defaultdict, deque
from contextlib import asynccontextmanager, contextmanager
from itertools import count
from typing import Annotated, Literal

from anyio.from_thread import start_blocking_portal
from fastapi import FastAPI, Header, HTTPException, Response
from pydantic import BaseModel

from tests.support.world import listening


class NewOrder(BaseModel):
    item: str
    quantity: int = 1
    note: str | None = None


class OrderChange(BaseModel):
    quantity: int | None = None
    note: str | None = None


class Order(NewOrder):
    id: int
    state: Literal["open", "cancelled"] = "open"
    key: str | None = None


class OrderDesk:
    def __init__(self):
        self.orders, self.effects, self.url = {}, Counter(), None
        self.requests = []
        """Each as "METHOD /path", with its headers. Health checks and the document are left out."""
        self.accepted = None
        """The Authorization headers that it accepts. None accepts anyone."""
        self._faults = defaultdict(deque)
        self.app = self._app()

    def agent(self, **tools):
        return {"openapi": f"{self.url}/openapi.json", "url": self.url, "tools": tools}

    def answer_next(self, request, response, *, after_effect=False):
        self._faults[request].append((response, after_effect))

    def received(self, request):
        return [headers for line, headers in self.requests if line == request]

    @asynccontextmanager
    async def serving(self):
        async with listening(self.app) as self.url:
            yield self

    @contextmanager
    def in_thread(self):
        with start_blocking_portal() as portal, portal.wrap_async_context_manager(self.serving()):
            yield self

    async def _intercept(self, request, call_next):
        line = f"{request.method} {request.url.path}"
        if line in ("HEAD /", "GET /openapi.json"):
            return await call_next(request)
        self.requests.append((line, request.headers))
        if self.accepted is not None and request.headers.get("authorization") not in self.accepted:
            return Response(status_code=401)
        if not self._faults[line]:
            return await call_next(request)
        response, after_effect = self._faults[line].popleft()
        if after_effect:
            await call_next(request)
        return response

    def _app(self):
        app, ids = FastAPI(generate_unique_id_function=lambda route: route.name), count(101)
        app.middleware("http")(self._intercept)

        @app.get("/orders")
        async def list_orders(item: str | None = None) -> list[Order]:
            return [each for each in self.orders.values() if item in (None, each.item)]

        @app.get("/orders/{id}")
        async def get_order(id: int) -> Order:
            if id not in self.orders:
                raise HTTPException(404, "no such order")
            return self.orders[id]

        @app.post("/orders", status_code=201)
        async def create_order(
            order: NewOrder,
            response: Response,
            key: Annotated[
                str | None, Header(alias="Idempotency-Key", include_in_schema=False)
            ] = None,
        ) -> Order:
            for earlier in (each for each in self.orders.values() if key and each.key == key):
                response.status_code = 200
                return earlier
            self.effects["create_order"] += 1
            made = Order(id=next(ids), key=key, **order.model_dump())
            return self.orders.setdefault(made.id, made)

        @app.patch("/orders/{id}")
        async def update_order(id: int, change: OrderChange) -> Order:
            changes = change.model_dump(exclude_unset=True)
            self.orders[id] = (await get_order(id)).model_copy(update=changes)
            self.effects["update_order"] += 1
            return self.orders[id]

        @app.post("/orders/{id}/cancel")
        async def cancel_order(id: int) -> Order:
            (await get_order(id)).state = "cancelled"
            self.effects["cancel_order"] += 1
            return self.orders[id]

        @app.delete("/orders/{id}", status_code=204)
        async def delete_order(id: int) -> None:
            del self.orders[(await get_order(id)).id]
            self.effects["delete_order"] += 1

        return app
