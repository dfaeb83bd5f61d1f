import json
import pickle
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import sojourn as sj
from sojourn.storage import checksum
from tests.storage.specimens import FOLDER


@pytest.fixture(scope="module")
def fit():
    counts = np.random.default_rng(0).poisson(np.tile(np.repeat([1, 8], 10), 3))
    frame = pd.DataFrame({"who": np.repeat(["ZX-901", "ZX-902"], 30), "y": counts})
    return sj.HMM(2, sj.Poisson()).fit(sj.read(frame, id="who"), bootstrap=20)


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.nc"
    fit.save(path)
    return path


def test_a_saved_model_is_plain_netcdf_without_identifiers(fit, saved):
    with xr.open_datatree(saved) as tree:
        np.testing.assert_array_equal(tree["rate"]["draws"], fit.draws["rate"])
    assert b"ZX-90" not in saved.read_bytes()
    assert sj.load(saved).forecast(fit.data).equals(fit.forecast())


def test_a_file_holds_further_weighted_estimates_and_plain_values(fit, tmp_path):
    steady = sj.HMM(1, sj.NegativeBinomial()).fit(fit.data, bootstrap=5)
    members = ((0.3, steady.estimate), (0.7, fit.estimate))
    facts = {"end": "2024-12-30", "steps": (3, 4.5)}
    sj.Fit(replace(fit.estimate, ensemble=members, facts=facts)).save(tmp_path / "model.nc")
    loaded = sj.load(tmp_path / "model.nc").estimate
    assert loaded.facts == facts
    assert [weight for weight, _ in loaded.ensemble] == [0.3, 0.7]
    assert sj.Fit(loaded.ensemble[0][1]).forecast(fit.data).equals(steady.forecast())
    with xr.open_datatree(tmp_path / "model.nc") as tree:
        np.testing.assert_array_equal(tree["ensemble-1/size"]["draws"], steady.draws["size"])


def test_damage_to_a_file_of_the_first_format_is_found(tmp_path):
    content = (FOLDER / "format_1" / "poisson.nc").read_bytes()
    (tmp_path / "model.nc").write_bytes(content[:-1])
    with pytest.raises(sj.DataError, match="damaged"):
        sj.load(tmp_path / "model.nc")


@given(share=st.floats(0, 0.9999), cut=st.booleans())
def test_any_damage_is_found(saved, share, cut):
    content = bytearray(saved.read_bytes())
    place = int(share * len(content))
    content[place] ^= 0x10
    copy = saved.with_name("damaged.nc")
    copy.write_bytes(content[:place] if cut else content)
    with pytest.raises(sj.DataError, match=r"damaged|not a Sojourn model"):
        sj.load(copy)


def test_foreign_newer_and_absent_files_are_named(saved, tmp_path):
    path = tmp_path / "model.nc"
    with pytest.raises(sj.DataError, match="Cannot open"):
        sj.load(path)
    for content in (pickle.dumps([1]), xr.Dataset({"x": 1}).to_netcdf(engine="h5netcdf")):
        path.write_bytes(content)
        with pytest.raises(sj.DataError, match="not a Sojourn model"):
            sj.load(path)
    path.write_bytes(saved.read_bytes().replace(b"model\n2\n", b"model\n9\n", 1))
    with pytest.raises(sj.DataError, match="newer Sojourn"):
        sj.load(path)


def test_only_listed_classes_are_built(saved, tmp_path):
    path, marker = tmp_path / "model.nc", tmp_path / "made"
    path.write_bytes(saved.read_bytes()[: -checksum.STAMP_SIZE])
    with h5py.File(path, "r+") as file:
        file.attrs["estimate"] = json.dumps({"os.mkdir": {"path": str(marker)}})
    path.write_bytes(path.read_bytes() + checksum.stamp(path.read_bytes()))
    with pytest.raises(sj.DataError, match="does not know"):
        sj.load(path)
    assert not marker.exists()


def test_a_failed_save_leaves_nothing_behind(fit, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(sj.DataError, match="Cannot write"):
        fit.save(tmp_path / "folder")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]
