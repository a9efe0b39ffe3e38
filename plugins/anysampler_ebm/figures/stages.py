"""Stages by group and subtype, and participants' paths over their visits."""

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from anysampler import Posterior, panels, short
from anysampler_ebm.figures.fits import DRAWS, data_of, groups_of
from anysampler_ebm.tables import staging

MOST_PATHS = 80
_COLOURS = {"healthy": "C0", "diseased": "C1", "unknown": "0.5"}


def by_group(fit: Posterior, figure: Figure) -> None:
    data = data_of(fit)
    cohort, groups = data.cohort, groups_of(fit)
    labelled, blind = (staging(it, fit.p, DRAWS) for it in (data, data.without_labels()))
    stages = np.arange(labelled.shape[1])
    figure.set_size_inches(6.5, 0.9 + 1.2 * len(groups))
    rows = figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0]
    for axes, (label, kind) in zip(rows, groups.items(), strict=True):
        members = cohort.groups == label
        shares = labelled[:, :, members].mean(axis=2)
        if len(shares) == 1:
            axes.bar(stages, shares[0], color=_COLOURS[kind], label="as fitted")
        else:
            axes.bar(0, shares[:, 0].sum(), color="0.75")
            for c, own in enumerate(shares[:, 1:]):
                axes.bar(
                    stages[1:],
                    own,
                    bottom=shares[:c, 1:].sum(axis=0),
                    color=f"C{c}",
                    label=f"subtype {c + 1}",
                )
        axes.plot(stages, blind[:, :, members].sum(axis=0).mean(axis=1), "k.", label="without labels")
        count = f"{members.sum():,}" + " visits" * (cohort.visits is not None)
        axes.set_title(f"{short(label) or 'no label'} ({count})", loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(21, integer=True, steps=[1, 2, 5, 10]))
    rows[-1].set(xlabel="stage", xlim=(-0.6, len(stages) - 0.4))
    figure.supylabel("share of the group")
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)


def paths(fit: Posterior, figure: Figure) -> None:
    data = data_of(fit)
    cohort, joint = data.cohort, staging(data, fit.p, DRAWS)
    points = np.column_stack(
        [cohort.times - cohort.times[cohort.person], np.arange(joint.shape[1]) @ joint.sum(axis=0)]
    )
    followed, subtype = np.unique(cohort.person[cohort.people :]), joint.sum(axis=1).argmax(axis=0)
    colours = {label: f"C{at}" for at, label in enumerate(groups_of(fit))}
    grid = panels(figure, len(joint), height=2.4, width=6.5, sharex=True, sharey=True)
    for c, axes in enumerate(grid):
        own = followed[subtype[followed] == c]
        shown = own[np.linspace(0, len(own) - 1, min(len(own), MOST_PATHS)).astype(np.intp)]
        lines = [points[cohort.person == j] for j in shown]
        axes.add_collection(
            LineCollection(lines, colors=[colours[it] for it in cohort.groups[shown]], lw=0.8, alpha=0.6)
        )
        axes.set(xlim=(0, points[:, 0].max()), ylim=(-0.3, joint.shape[1] - 0.7))
        axes.set_title(f"subtype {c + 1} ({len(own):,})" if len(joint) > 1 else "", loc="left")
        axes.locator_params("x", nbins=5)
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.supxlabel("time since the first visit")
    figure.supylabel("stage")
    handles = [
        Line2D([], [], color=colour, label=short(label) or "no label") for label, colour in colours.items()
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=5)
