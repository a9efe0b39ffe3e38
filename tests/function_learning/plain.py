"""The published equations, one draw at a time, with the whole weight matrix."""

import numpy as np


def plain(
    train_x,
    targets,
    test_x,
    inputs,
    outputs,
    c,
    lr,
    *,
    w=0.0,
    scale=1.0,
    epsilon=0.0,
    anchor=None,
    weighted=False,
):
    """The training and test responses, and how badly cancellation can hurt them. `w` is EXAM's share."""
    inputs, outputs = np.array(inputs, float), np.array(outputs, float)
    weights = np.full((len(outputs), len(inputs)), 1e-6)
    sizes, worst = weights.copy(), [1.0]

    def activations(x):
        squares = (x - inputs) ** 2
        raw = np.exp(-c * (squares - (0 if epsilon else squares.min())))
        return raw / (raw.sum() + epsilon)

    def m(x):
        output = weights @ activations(x)
        worst.append((sizes @ activations(x)).sum() / abs(output.sum() + epsilon))
        return outputs @ output / (output.sum() + epsilon)

    responses = []
    for x, target in zip(train_x, targets, strict=True):
        responses.append(m(x))
        a, teacher = activations(x), np.exp(-c * ((target - outputs) / scale) ** 2)
        weights = weights + lr * np.outer(teacher - weights @ a, a)
        sizes = np.maximum(sizes, np.abs(weights))

    trained = sorted({*train_x, *([] if anchor is None else [anchor])})

    def line(x, t):
        below, above = trained[max(t - 1, 0)], trained[min(t + 1, len(trained) - 1)]
        return m(trained[t]) + (x - trained[t]) * (m(above) - m(below)) / (above - below)

    def exam(x):
        squares = (x - np.array(trained)) ** 2
        if not weighted:
            return line(x, int(np.argmin(squares)))
        return np.average(
            [line(x, t) for t in range(len(trained))], weights=np.exp(-c * (squares - squares.min()))
        )

    responses += [(1 - w) * m(x) + (w * exam(x) if w else 0) for x in test_x]
    return np.array(responses), max(worst)
