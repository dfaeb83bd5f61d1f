"""Errors as data, and their wording for each reader."""

import copy
import pickle

import pytest

from sojourn.data.diary.read import read_diary
from sojourn.errors import DataError, ModelError
from sojourn.wording import Message, Option, for_command


def test_an_ambiguous_file_gives_a_code_values_and_choices():
    with pytest.raises(DataError) as caught:
        read_diary({"day": [1, 2], "tonic": [1, 0], "drop {attacks}": [4, 2]})
    error = caught.value
    assert (error.code, error.values["columns"]) == ("which-count", ["tonic", "drop {attacks}"])
    assert error.options[0] == Option("count", "tonic", ("tonic", "drop {attacks}"))
    assert "as in count='tonic'," in str(error)
    assert "'drop {attacks}'. Choose one, as in --count tonic," in for_command(str(error))


@pytest.mark.parametrize(
    ("option", "python", "command"),
    [
        (Option("not_kept"), "not_kept=", "--not-kept"),
        (Option("missing", 0), "missing=0", "--missing 0"),
        (Option("exposure", "Hours (h)"), "exposure='Hours (h)'", '--exposure "Hours (h)"'),
        (Option("continuous", python="ContinuousTime"), "ContinuousTime", "--continuous"),
    ],
)
def test_an_option_is_worded_for_its_reader(option, python, command):
    message = Message.join_all(["Keep x={1}.", Message("Give {option}.", option=option)])
    assert message == f"Keep x={{1}}. Give {python}."
    assert for_command(message) == f"Keep x={{1}}. Give {command}."


@pytest.mark.parametrize("sent", [copy.deepcopy, lambda error: pickle.loads(pickle.dumps(error))])
def test_an_error_survives_being_sent_to_another_process(sent):
    error = sent(ModelError("{row}: give {--absent=zero}.", code="gap", row=3).within("{a}.csv"))
    assert (type(error), error.code, error.values) == (ModelError, "gap", {"row": 3})
    assert for_command(str(error)) == "In {a}.csv: 3: give --absent zero."
    plain = sent(DataError("A {plain} sentence."))
    assert (str(plain), plain.code, plain.options) == ("A {plain} sentence.", None, ())
