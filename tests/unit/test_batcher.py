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
