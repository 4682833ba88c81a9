"""Slow and obvious counterparts of the product's methods."""

import numpy as np

DENSE = np.linspace(-16, 16, 12_801)


def log_likelihood(pool, items, scores, theta):
    logs = pool.log_probability(np.asarray(theta)[:, None], np.asarray(items, dtype=int))
    return logs[:, np.arange(len(items)), np.asarray(scores, dtype=int)].sum(axis=1)


def posterior(pool, items, scores, log_prior=lambda theta: -(theta**2) / 2, theta=DENSE):
    logs = log_likelihood(pool, items, scores, theta) + log_prior(theta)
    weights = np.exp(logs - logs.max())
    weights[[0, -1]] /= 2
    return weights / weights.sum()


def eap(pool, items, scores, log_prior=lambda theta: -(theta**2) / 2, theta=DENSE):
    weights = posterior(pool, items, scores, log_prior, theta)
    mean = weights @ theta
    return mean, np.sqrt(weights @ (theta - mean) ** 2)


def cat(pool, answers, length, se_below=0.0):
    """Maximum information with EAP for one person. A NaN answer cannot be chosen."""
    items, theta, path = [], 0.0, []
    while len(items) < length:
        information = np.where(np.isnan(answers), -1, pool.information(theta))
        information[items] = -1
        if information.max() < 0:
            break
        items.append(int(information.argmax()))
        theta, se = eap(pool, items, answers[items], theta=DENSE[::16])
        path.append((pool.ids[items[-1]], theta, se))
        if se <= se_below:
            break
    return path
