"""The fairseq tasks. `--user-dir` imports this package, so it also registers the plugin's other components."""

from fairseq_indic.criterions import cross_entropy, minimum_risk  # noqa: F401
from fairseq_indic.models import pretrained, recurrent, transformer  # noqa: F401
from fairseq_indic.optim import budget_schedule, optimizers  # noqa: F401
from fairseq_indic.scoring import scorers  # noqa: F401
from fairseq_indic.tasks import hub, patches, translation  # noqa: F401
