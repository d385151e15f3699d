"""Linear fits keep BLAS to one thread, and take turns only where they must set that limit themselves."""

from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from hedgerow.learners.linear import search


def test_a_fit_holds_the_turn_only_if_it_set_the_limit():
    def state():
        with search.one_blas_thread():
            return search._TURN.locked(), max(one["num_threads"] for one in blas.info())

    blas = search._POOLS.select(user_api="blas")
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(state).result() == (False, 1)
    with threadpool_limits(2, "blas"):
        is_unlimited = max(one["num_threads"] for one in blas.info()) > 1
        assert state() == (is_unlimited, 1)
