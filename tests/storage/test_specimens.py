"""A model saved in any released format opens whole, and answers as it did."""

import json

import numpy as np
import pytest

import sojourn as sj
from sojourn.registry import RECORDS
from sojourn.storage.codec import encode
from tests.storage.specimens import FOLDER, answers

SPECIMENS = sorted(FOLDER.glob("format_*/*.nc"))


@pytest.mark.parametrize("path", SPECIMENS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_answers_as_it_did_also_once_saved_again(path, tmp_path):
    then, old = json.loads(path.with_suffix(".json").read_text()), sj.load(path)
    old.save(tmp_path / "again.nc")
    fit = sj.load(tmp_path / "again.nc")
    assert json.dumps(encode(fit.estimate)) == json.dumps(encode(old.estimate))
    now = answers(fit, then["rows"], then["options"])
    np.testing.assert_allclose(now["summary"], then["summary"], rtol=1e-9, atol=1e-12)
    # Other processors round differently, which can send a Monte Carlo score another way.
    simulated = {"personal_sd", "drift_sd"} & set(fit.params)
    np.testing.assert_allclose(now["score"], then["score"], rtol=0.01 if simulated else 1e-9)


def test_every_kind_of_record_has_a_specimen():
    text = json.dumps([encode(sj.load(path).estimate) for path in SPECIMENS])
    ours = [kind for kind, record in RECORDS.items() if record.cls.__module__[:8] == "sojourn."]
    assert "estimate" in ours
    assert [kind for kind in ours if f'{{"{kind}":' not in text] == []
