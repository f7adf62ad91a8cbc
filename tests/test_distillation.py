from pathlib import Path

import pytest

from fairseq_indic import TrainSettings, Translator, distill
from fairseq_indic.backtranslation.back_translator import BackTranslator
from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import DataDirectory
from fairseq_indic.io.files import read_lines

SAMPLES = Path(__file__).parent / "stored" / "samples"
TEACHER, DATA, STUDENT = SAMPLES / "transformer", SAMPLES / "data", TrainSettings("bayes")


def test_student_learns_from_untagged_translations_and_resumes(tmp_path, monkeypatch):
    out, data = tmp_path / "student", tmp_path / "student.distillation" / "data"
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("fairseq_indic.distillation.train_model", lambda *_: 1 / 0)
        distill(TEACHER, DATA / "train.en", out, STUDENT)
    monkeypatch.delattr(BackTranslator, "translate_async")  # the translations are reused
    report = distill(TEACHER, DATA / "train.en", out, STUDENT)

    assert not any(partition.synthetic for partition in DataDirectory.open(data).get_partitions("train"))
    assert report.translation.read == 150 > report.pair_count > 0
    assert report.teacher.chrf is None and report.student.chrf > 30
    assert "against the teacher's translations" in str(report)
    assert Translator.load(out).directions == [("en", "hi")]
    with pytest.raises(UserError, match="already contains another corpus"):
        distill(TEACHER, DATA / "valid.en", out, STUDENT)


def test_validation_pairs_are_real_if_there_are_any(tmp_path):
    report = distill(
        TEACHER, DATA / "valid.en", tmp_path / "student", STUDENT, train=DATA / "train", test=DATA / "test"
    )
    data = tmp_path / "student.distillation" / "data"
    assert {*read_lines(data / "valid.en")} <= {*read_lines(DATA / "train.en")}
    assert {*read_lines(data / "train.en")} & {*read_lines(DATA / "valid.en")}
    assert (report.split, report.pair_count) == ("test", 10) and report.teacher.chrf > 0


@pytest.mark.parametrize(("out", "options", "message"), [(TEACHER, {}, "--out"), (None, {"train": "absent"}, "absent")])
def test_bad_arguments_are_rejected_before_translation(tmp_path, out, options, message):
    with pytest.raises(UserError, match=message):
        distill(TEACHER, DATA / "train.en", out or tmp_path / "student", STUDENT, **options)
    assert not any(tmp_path.iterdir())
