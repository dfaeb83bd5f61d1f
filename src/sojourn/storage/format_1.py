"""The migration from format 1's JSON to format 2's. It knows no class.

In format 1, emissions held their personal effects, drift and deaths. Each now hands them up to its
model, under the passing field "latents".
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from sojourn.storage.format_1_packing import Fields, array, content, record, repacked


def _without(fields: Fields, names: str) -> Fields:
    return {name: value for name, value in fields.items() if name not in names.split()}


def _piece(kind: str, fields: Fields, **more: Any) -> Fields:
    """Format 1 was fitted without today's default priors."""
    return {kind: fields | more | {"priors": False}}


def _predictor(fields: Fields, identity: bool = False) -> Fields:
    terms = {name: fields[name] for name in ("shared", "by_state")}
    return {"predictor": terms | {"identity": identity}}


def _counts(old: Fields) -> Fields:
    own, drift = _without(old, "shared by_state drift"), old["drift"]
    drift = drift and _piece("drift", drift["drift"], predictors=old["outcomes"], common=False)
    random = bool(drift) and content(drift)["kind"] != "quadratic"
    latents, trend = ([drift], None) if random else ([], drift)
    return _piece("count emission", own, predictor=_predictor(old), trend=trend, latents=latents)


def _personal(old: Fields, terms: Fields, mask: list[int], **more: Any) -> Fields:
    outcomes = old["outcomes"]
    tiled = array(np.tile(np.array(mask, bool)[:, None], len(outcomes)))
    usual = {"units": array(np.ones(len(outcomes))), "sd": "outcome"}
    return _piece("personal effects", usual | more, predictors=outcomes, terms=terms, mask=tiled)


def _offsets(old: Fields) -> Fields:
    kind, base = record(old["base"])
    return {kind: base | {"latents": [_personal(old, old["terms"], old["mask"])]}}


def _gaussian(old: Fields) -> Fields:
    form, priors, latents = content(old["structure"]), content(old["priors"]), []
    scale, terms = content(form["scales"])["scale"], content(form["personal"])
    if terms["names"]:
        sd = "common" if priors["common_sd"] else "outcome"
        if priors["fixed_sd"]:
            size = np.hypot(*(content(terms[name])[2][0] for name in ("centre", "scale")))
            sd = content(priors["fixed_sd"])[2][0] * content(scale)[2][0] / size
        more = {"units": scale, "traits": form["traits"], "sd": sd}
        latents = [_personal(old, form["personal"], form["offset_states"], **more)]
    own = _without(old, "structure priors") | dict.fromkeys(("mean_sd", "learned_sd"))
    own |= {name: form[name] for name in ("scales", "covariance")}
    own |= {"effect_sd": "relevance" if priors["relevance"] else None, "latents": latents}
    return _piece(
        "gaussian emission", own, predictor=_predictor(form, True), shrinkage=priors["shrinkage"]
    )


def _items(kind: str) -> Callable[[Fields], Fields]:
    return lambda old: _piece(
        kind, _without(old, "terms"), predictor=_predictor(content(old["terms"]))
    )


def _product(old: Fields) -> Fields:
    found = {at: content(part).pop("latents", []) for at, part in enumerate(old["parts"])}
    effects, latents = [content(each) for own in found.values() for each in own], []
    if effects:
        labels = [label for each in effects for label in each["predictors"]]
        masks = [np.reshape(content(x["mask"])[2], content(x["mask"])[1]) for x in effects]
        whole = {"predictors": labels, "units": array(np.ones(len(labels)))}
        latents = [{"personal effects": effects[0] | whole | {"mask": array(np.hstack(masks))}}]
    moved = [at for at, own in found.items() if own]
    return _piece("product emission", _without(old, "sizes"), moved=moved, latents=latents)


def _chain(kind: str) -> Callable[[Fields], Fields]:
    return lambda old: _piece(kind, _without(old, "dying"), deaths=old.get("dying"))


def _model(old: Fields) -> Fields:
    latents = content(old["emission"]).pop("latents", [])
    return _piece("model", old, latents=latents)


def _estimate(old: Fields) -> Fields:
    extras = [
        [name, repacked(value, content(old["model"])) if name in ("spread", "flat") else value]
        for name, value in content(old["extras"])
    ]
    return {"estimate": _without(old, "point draws") | {"extras": {"dict": extras}}}


# Each kind of record that changed: from its fields, already migrated, to the new record.
CHANGES: dict[str, Callable[[Fields], Fields]] = {
    "count emission": _counts,
    "shiftable counts": _counts,
    "personal offsets": _offsets,
    "gaussian emission": _gaussian,
    "observed states": lambda old: _piece("observed states", old),
    "product emission": _product,
    "mortal emission": lambda old: old["living"],
    "model": _model,
    "estimate": _estimate,
    **{kind: _items(kind) for kind in ("ordinal emission", "categorical emission")},
    **{
        f"{x} chain": _chain(f"{x} chain")
        for x in ("markov", "driven", "semi-markov", "continuous")
    },
}


def migrate(value: Any) -> Any:
    """The same value in format 2, converted from the innermost records outwards."""
    if isinstance(value, list):
        return [migrate(item) for item in value]
    if not isinstance(value, dict):
        return value
    kind, inner = record(value)
    if kind in ("array", "dict"):
        return {kind: migrate(inner)}
    fields = {name: migrate(item) for name, item in inner.items()}
    return CHANGES[kind](fields) if kind in CHANGES else {kind: fields}
