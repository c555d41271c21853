from sayso.backoff import backoff


def test_the_wait_doubles_up_to_its_limit_and_stays_there():
    assert [backoff(retry, 0.5, 3) for retry in (0, 1, 2, 3, 10**6)] == [0.5, 1, 2, 3, 3]
