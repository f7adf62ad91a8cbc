import sys

import pytest

from fairseq_indic.io.progress import ProgressBar


@pytest.fixture(autouse=True)
def enable_info_logging(caplog):
    caplog.set_level("INFO", "fairseq_indic")


@pytest.mark.parametrize(("log_interval", "expected"), [(0, ["Reading [#####---------------]  25%"]), (60, [])])
def test_advance_logs_percentage_after_log_interval(caplog, log_interval, expected):
    with ProgressBar(8, "Reading", log_interval=log_interval) as progress_bar:
        progress_bar.advance(2)
    assert [message.partition(",")[0] for message in caplog.messages] == expected


@pytest.mark.parametrize("is_terminal", [False, True])
def test_status_goes_to_terminal_or_rate_limited_log(caplog, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with ProgressBar(1, log_interval=60) as progress_bar:
        progress_bar.set_status(0.1, "first")
        progress_bar.set_status(0.2, "second")
        progress_bar.print_line("validation")
    assert caplog.messages == ([] if is_terminal else ["first", "validation"])
    assert not is_terminal or "validation" in capsys.readouterr().err
