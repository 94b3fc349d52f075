"""Every projection that workers build."""

from projections.audit.projection import AUDIT
from projections.digest.projection import DIGEST
from projections.recall.projection import RECALL

PROJECTIONS = (RECALL, DIGEST, AUDIT)
