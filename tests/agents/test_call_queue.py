"""Who gets an agent's next slot, and how many slots there are."""

import heapq
import itertools

import pytest

from sayso.agents.call_queue import CallQueue, QueuedCaller

ANN, BO = QueuedCaller("ann"), QueuedCaller("bo")


def new_queue(size=100):
    return CallQueue(size, failing=lambda: False, request_check=lambda: None)


def in_flight(slots):
    return [slot for slot in slots if slot.granted.is_set() and not slot.released]


def serve(queue, slots, workers, calls):
    """Simulates a server that takes a second per call. Returns when it answered the last one."""
    free_at, due, seen, now, order = [0] * workers, [], set(), 0, itertools.count()
    for _ in range(calls):
        for slot in in_flight(slots):
            if slot not in seen:
                seen.add(slot)
                done = max(now, heapq.heappop(free_at)) + 1
                heapq.heappush(free_at, done)
                heapq.heappush(due, (done, next(order), now, slot))
        now, _, sent, slot = heapq.heappop(due)
        queue.answered(slot, now - sent)
        slot.release()
    return now


@pytest.mark.parametrize(
    ("workers", "fewest", "most", "seconds"), [(1, 1, 2, 200), (4, 4, 12, 55), (1000, 90, 90, 5)]
)
def test_a_server_gets_about_as_many_calls_as_it_serves_at_once(workers, fewest, most, seconds):
    queue = new_queue()
    slots = [queue.reserve("look", ANN._replace(backlog=n)) for n in range(400)]
    assert len(in_flight(slots)) == 10
    assert serve(queue, slots, workers, 200) <= seconds
    assert fewest <= len(in_flight(slots)) <= most


def test_a_slow_first_call_does_not_make_a_serial_server_look_concurrent():
    queue = new_queue()
    queue.answered(first := queue.reserve("look", ANN), 8)
    first.release()
    slots = [queue.reserve("look", ANN._replace(backlog=n)) for n in range(150)]
    serve(queue, slots, 1, 60)
    assert len(in_flight(slots)) <= 2


def test_urgent_calls_go_first_and_then_users_and_their_runs_alternate():
    queue = new_queue(size=1)
    slots = {queue.reserve("look", ANN._replace(backlog=n)): f"loop {n}" for n in range(5)}
    slots[queue.reserve("look", ANN)] = "her other run"
    slots |= {queue.reserve("find", BO._replace(backlog=n)): f"bo {n}" for n in range(2)}
    slots[queue.reserve("look", QueuedCaller("ann", 9, urgent=True))] = "read-back"
    queue.reserve("look", QueuedCaller("cy")).release()
    order = []
    while running := in_flight(slots):
        [slot] = running
        order.append(slots[slot])
        slot.release()
    assert order == [
        *("loop 0", "read-back", "bo 0", "her other run", "bo 1"),
        *("loop 1", "loop 2", "loop 3", "loop 4"),
    ]


@pytest.mark.parametrize("size", [2, 8, 100])
@pytest.mark.parametrize("urgent", [False, True])
def test_one_users_hung_calls_leave_a_slot_for_another(size, urgent):
    queue = new_queue(size)
    slots = [queue.reserve(f"tool{n % 20}", QueuedCaller("ann", n, urgent)) for n in range(300)]
    assert queue.reserve("tool0", BO).granted.is_set()
    assert len(in_flight(slots)) < size


def test_a_call_that_timed_out_keeps_its_slot_until_the_next_health_check():
    queue = new_queue(size=1)
    first, second = queue.reserve("look", ANN), queue.reserve("look", BO)
    first.lost = True
    first.release()
    assert not second.granted.is_set()
    queue.on_checked()
    assert second.granted.is_set()
