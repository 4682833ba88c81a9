"""Integrating over correlated traits when the likelihood has one factor per trait.

Expectation propagation (Minka, 2001) stands a normal curve, a site, in for each factor, such that putting the
factor back changes neither the mean nor the variance of its trait. Each step is an integral over one trait, so the
cost grows with the number of traits and not with a power of it. It is exact for uncorrelated traits. The leading
terms of its error are known (Opper, Paquet and Winther, 2013), and are added to the log-likelihood.
"""

from math import factorial
from typing import NamedTuple

import numpy as np

from catsim_lab.arrays import Floats

TOLERANCE, _MOST_SWEEPS = 1e-6, 200


class Joint(NamedTuple):
    """The prior times the sites, for each examinee.

    Over the prior's covariance Σ, the log integral has the gradient (pull pullᵀ − bend) / 2.
    """

    pull: Floats
    bend: Floats
    mean: Floats
    covariance: Floats
    kept: Floats
    """The covariance over the prior's."""

    @classmethod
    def of(cls, prior: Floats, shift: Floats, precision: Floats) -> "Joint":
        # The prior is never inverted, since a correlation may be near 1.
        inverse = np.linalg.inv(np.eye(len(prior)) + precision[:, :, None] * prior)
        pull = (inverse * shift[:, None]).sum(axis=2)
        kept = np.swapaxes(inverse, 1, 2)
        covariance = (kept.reshape(-1, len(prior)) @ prior).reshape(inverse.shape)
        return cls(pull, inverse * precision[:, None], pull @ prior, covariance, kept)

    @property
    def variance(self) -> Floats:
        return np.einsum("ndd->nd", self.covariance)

    @property
    def correlation(self) -> Floats:
        sd = np.sqrt(self.variance)
        return self.covariance / sd[:, :, None] / sd[:, None]


class Posterior(NamedTuple):
    """`weights` has a node-by-examinee matrix for each trait."""

    log_likelihood: float
    joint: Joint
    nodes: list[Floats]
    weights: list[Floats]
    settled: bool

    def standardised(self, trait: int) -> Floats:
        """Node by examinee: the distance from the posterior mean, in its SDs."""
        return (self.nodes[trait][:, None] - self.joint.mean[:, trait]) / np.sqrt(self.joint.variance[:, trait])

    def cumulants(self) -> Floats:
        """Skewness and excess kurtosis, by examinee and trait."""
        moments = []
        for trait, weights in enumerate(self.weights):
            z = self.standardised(trait)
            third = weights * z * z * z
            moments.append([third.sum(axis=0), (third * z).sum(axis=0) - 3])
        return np.transpose(moments, (1, 2, 0))

    def correction(self) -> float:
        """What the integral lacks, to its leading terms."""
        pairs = np.triu(self.joint.correlation, 1)
        return sum(
            float(np.einsum("nd,nde,ne->", each, pairs**order, each)) / factorial(order)
            for order, each in enumerate(self.cumulants(), 3)
        )


def propagate(prior: Floats, nodes: list[Floats], logs: list[Floats], sites: Floats, tolerance: float) -> Posterior:
    """`logs` holds each trait's log-likelihood, node by examinee, on even nodes.

    `sites` holds the shifts and the precisions, examinee by trait. They start the search, and are left at its end.
    """
    shift, precision = sites
    mass, mean, variance = np.empty((3, *shift.shape))
    for sweep in range(_MOST_SWEEPS):
        joint = Joint.of(prior, shift, precision)
        # What the prior and the other sites say about each trait.
        outer_precision = 1 / joint.variance - precision
        outer_shift = joint.mean / joint.variance - shift
        weights = []
        for trait, (theta, own) in enumerate(zip(nodes, logs, strict=True)):
            each = np.column_stack([theta, -theta * theta / 2]) @ [outer_shift[:, trait], outer_precision[:, trait]]
            each += own
            each -= (top := each.max(axis=0))
            np.exp(np.maximum(each, -100, out=each), out=each)
            total, first, second = theta ** np.arange(3)[:, None] @ each
            mass[:, trait], mean[:, trait] = top + np.log(total * (theta[1] - theta[0])), first / total
            variance[:, trait] = np.maximum(second / total - (first / total) ** 2, (theta[1] - theta[0]) ** 2 / 100)
            weights.append((each, total))
        miss = np.abs(mean - joint.mean) / np.sqrt(variance) + np.abs(variance / joint.variance - 1)
        if miss.max() < tolerance:
            break
        # Whole steps can swing when traits are nearly one.
        share = 1.0 if sweep < 8 else 0.5
        precision += share * (np.maximum(1 / variance - outer_precision, 0) - precision)
        shift += share * (mean * (outer_precision + precision) - outer_shift - shift)
    volume = np.linalg.slogdet(np.eye(len(prior)) + precision[:, :, None] * prior)[1].sum()
    normals = joint.mean**2 / joint.variance + np.log(2 * np.pi * joint.variance)
    value = float(mass.sum() + ((shift * joint.mean - normals).sum() - volume) / 2)
    for each, total in weights:
        each /= total
    return Posterior(value, joint, nodes, [each for each, _ in weights], bool(miss.max() < 100 * tolerance))


def curvature(posterior: Posterior, directions: Floats, couplings: list[Floats]) -> Floats:
    """The Hessian of the log-likelihood, less each factor's own block at fixed sites.

    The parameters are those of each factor in turn, and then steps of the prior covariance in these `directions`.
    A factor's coupling is examinee by 2 by parameter: the covariance of its gradient with z and with (z² − 1) / √2.
    The sites move with the parameters, and that is all that links one factor to another.
    """
    joint, traits = posterior.joint, len(couplings)
    size, ends = len(joint.pull), np.cumsum([0, *(each.shape[2] for each in couplings)])
    # Second derivatives over the sites and over what lies outside them, each in those two terms.
    inner, own = np.zeros((size, 2, 2, traits, 2, 2, traits)), np.arange(traits)
    skewness, kurtosis = posterior.cumulants()
    for term in (0, 1):
        inner[:, 0, term, :, 0, term] = joint.correlation ** (term + 1) - np.eye(traits)
        inner[:, 0, term, own, 1, term, own] = inner[:, 1, term, own, 0, term, own] = -1
        inner[:, 1, term, own, 1, 1 - term, own] = skewness / np.sqrt(2)
    inner[:, 1, 1, own, 1, 1, own] = kurtosis / 2

    mixed = np.zeros((size, 2, 2, traits, ends[-1] + len(directions)))
    for trait, coupling in enumerate(couplings):
        mixed[:, 1, :, trait, ends[trait] : ends[trait + 1]] = coupling
    moved, bent = np.einsum("pde,ne->npd", directions, joint.pull), joint.bend[:, None] @ directions
    kept = joint.kept
    mixed[:, 0, 0, :, ends[-1] :] = kept @ np.swapaxes(moved, 1, 2) / np.sqrt(joint.variance)[..., None]
    spread = np.einsum("nde,pef,ndf->ndp", kept, directions, kept, optimize=True)
    mixed[:, 0, 1, :, ends[-1] :] = spread / (np.sqrt(2) * joint.variance[..., None])

    mixed = mixed.reshape(size, 4 * traits, -1)
    response = np.linalg.inv(inner.reshape(size, 4 * traits, -1)) @ mixed
    hessian = -mixed.reshape(-1, mixed.shape[2]).T @ response.reshape(-1, mixed.shape[2])
    hessian[ends[-1] :, ends[-1] :] += np.einsum("npde,nqed->pq", bent, bent, optimize=True) / 2 - np.einsum(
        "npd,nqd->pq", moved @ joint.bend, moved, optimize=True
    )
    return hessian
