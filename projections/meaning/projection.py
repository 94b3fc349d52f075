"""The meaning projection: a vector for each revision of each memory. Its version is the model's fingerprint."""

import numpy as np

from ledger.store.database import Database
from projections.meaning.encoders import Embedder, cosines
from projections.projection import Projection, Row, for_each_revision
from projections.runner.steps import Runner

NAME = "meaning"
# A batch holds a connection while it is embedded, and accounts take turns by the batch.
BATCH_EVENTS = 32
_SAME_COSINE = 0.98


def runner(database: Database, embedder: Embedder) -> Runner:
    derive = for_each_revision(lambda text: (embedder.vector_of(text.content),))
    return Runner(database, [Projection(NAME, embedder.files.fingerprint, derive, _agree, slow=True)], BATCH_EVENTS)


def _agree(ours: Row, theirs: Row) -> bool:
    """Processors round differently, so a vector made on another machine is only nearly the same."""
    one, other = (np.frombuffer(row[-1], np.int8) for row in (ours, theirs))
    if ours == theirs:
        return True
    return ours[:-1] == theirs[:-1] and len(one) == len(other) and cosines(one, other[np.newaxis])[0] > _SAME_COSINE
