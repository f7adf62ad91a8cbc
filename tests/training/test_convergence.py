import pytest

from fairseq_indic.training.convergence import describe_missing_training
from fairseq_indic.training.settings import TrainSettings


def build_history(updates, epochs, losses):
    validations = [{"split": "valid", "update": updates, "nll_loss": loss} for loss in losses]
    return [{"split": "train", "update": updates, "epoch": epochs}, *validations]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (TrainSettings(minutes=15), "--minutes 150."),  # 10 times the 14 minutes of training, plus 1, rounded up
        (TrainSettings(fairseq_flags=("--max-update", "3000")), "--max-update 30000."),
        (TrainSettings(fairseq_flags=("--max-epoch", "2")), "--max-epoch 20."),
    ],
)
def test_short_run_names_the_budget_for_twenty_epochs(settings, expected):
    message = describe_missing_training(build_history(3000, 2, [5, 4]), settings, 3000, 14 * 60)
    assert "after 3,000 updates (2.0 epochs)" in message and "about 30,000 updates" in message
    assert message.endswith(expected)


@pytest.mark.parametrize(
    ("epochs", "losses", "minutes"),
    [(45, [5, 4], 5), (2, [5, 4, 4.1], 5), (2, [5, 4], None)],
    ids=["long", "overfit", "open-ended"],
)
def test_converged_run_has_no_warning(epochs, losses, minutes):
    assert (
        describe_missing_training(build_history(3000, epochs, losses), TrainSettings(minutes=minutes), 3000, 280)
        is None
    )
