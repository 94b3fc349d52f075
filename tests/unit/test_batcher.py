import asyncio

import pytest

from ledger.refusals import Unavailable
from ledger.store.batcher import Batcher


@pytest.mark.parametrize(("cause", "batches"), [(TimeoutError(), 1), (ConnectionResetError(), 3)])
def test_only_a_batch_that_timed_out_fails_those_behind_it(cause, batches):
    tried = []

    async def fail(items):
        tried.append(items)
        raise Unavailable("The database did not answer.") from cause

    async def submit():
        batcher = Batcher(fail, 2)
        return await asyncio.gather(*map(batcher.submit, range(6)), return_exceptions=True)

    assert [type(each) for each in asyncio.run(submit())] == [Unavailable] * 6
    assert len(tried) == batches


def test_those_taken_into_a_running_batch_get_their_own_answers_and_it_keeps_its_size():
    batches, late = [], []

    async def double(items):
        if not batches:
            late.extend(map(batcher.submit, (2, 3, 4)))
        batches.append(items + batcher.more())
        return [2 * each for each in batches[-1]]

    async def submit():
        return [await batcher.submit(1), *await asyncio.gather(*late)]

    batcher = Batcher(double, 3)
    assert asyncio.run(submit()) == [2, 4, 6, 8]
    assert (batches, batcher.unanswered) == ([[1, 2, 3], [4]], 0)
