"""A covariance as people state it, in the shape that the model holds."""

from typing import Any, Literal, TypeAlias

import numpy as np

from sojourn.arrays import FloatArray
from sojourn.errors import ModelError

CovarianceKind: TypeAlias = Literal["full", "diagonal", "tied"]


def stated_covariance(given: Any, kind: CovarianceKind, states: int, outcomes: int) -> FloatArray:
    """From a number, variances by state and outcome, one matrix, or a matrix for each state."""
    value, identity = np.array(given, dtype=float), np.eye(outcomes)
    stack = (states, outcomes, outcomes)
    own = {"full": stack, "diagonal": stack[:2], "tied": stack[1:]}[kind]
    if _has_shape(value, own) or not np.isfinite(value).all():
        return value
    by_state, one_matrix = _has_shape(value, stack[:2]), _has_shape(value, stack[1:])
    if by_state and one_matrix:
        raise ModelError(
            f"`covariance` could be one matrix or each state's variances. Give it shape {stack}."
        )
    if value.size == 1:
        matrices = value.item() * identity
    elif by_state:
        matrices = value.reshape(states, outcomes, 1) * identity
    elif one_matrix or _has_shape(value, stack):
        matrices = value.reshape(-1, outcomes, outcomes)
    else:
        return value
    return _held(np.broadcast_to(matrices, stack), kind)


def _has_shape(value: FloatArray, shape: tuple[int, ...]) -> bool:
    return value.squeeze().shape == tuple(size for size in shape if size != 1)


def _held(matrices: FloatArray, kind: CovarianceKind) -> FloatArray:
    if kind == "tied":
        if (matrices != matrices[0]).any():
            raise ModelError('A "tied" `covariance` is the same in every state. Use "full".')
        return np.asarray(matrices[0])
    if kind == "diagonal":
        if (matrices * (1 - np.eye(matrices.shape[-1]))).any():
            raise ModelError('A "diagonal" `covariance` is 0 off its diagonal. Use "full".')
        return np.diagonal(matrices, axis1=1, axis2=2)
    return matrices
