from . import losses as losses
from . import metrics as metrics
from . import models as models
from . import paper as paper
from . import plots as plots
from . import tables as tables
from . import validation as validation
from .auditing.audit import Audit as Audit
from .auditing.audit import audit as audit
from .auditing.audit import similar_by as similar_by
from .auditing.checks import check_score as check_score
from .auditing.reading.reader import read_cohort as read_cohort
from .data.cohort import Cohort as Cohort
from .data.datasets import load as load
from .data.encoding import impute as impute
from .data.storage import DataUnavailable as DataUnavailable
from .data.synthetic import simulate_score as simulate_score
from .validation.compare import paired_difference as paired_difference
from .validation.cross_validation import cross_validate as cross_validate
from .validation.search import search_fairest as search_fairest

__version__: str
