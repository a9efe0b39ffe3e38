import numpy as np
import pytest
from function_learning.plain import plain
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from support import problem_of

from anysampler import InputError, vector_exp
from anysampler_function_learning import ALM, EXAM, Hybrid

NODES = [100, 350, 600, 800, 1000, 1200]
TRAIN_X, TARGETS = [800, 1000, 1200, 1000, 800, 1200], [900, 1100, 1300, 1050, 850, 1250]
TEST_X = [100, 600, 900, 1200, 1400]
RNG = np.random.default_rng(0)


def design(train_x=TRAIN_X, targets=TARGETS, test_x=TEST_X, y=None):
    rows = len(train_x) + len(test_x)
    return {
        "phase": ["train"] * len(train_x) + ["test"] * len(test_x),
        "x": np.array([*train_x, *test_x], float),
        "target": np.array([*targets, *[np.nan] * len(test_x)], float),
        "y": np.linspace(500, 1300, rows) if y is None else np.array(y, float),
    }


def responses(model, columns, **values):
    problem = problem_of(model, columns, fixed={"c": 2e-5, "lr": 0.5, "sigma": 0} | values)
    return problem.simulate(problem.space.constants(1), RNG)["y"][0]


@pytest.mark.parametrize(
    ("model", "values", "expected"),
    [
        (ALM(NODES, NODES), {}, [856.8221, 900.8037, 981.3033, 1092.9386, 1136.5209]),
        (ALM(NODES, NODES, epsilon=1e-4), {}, [841.0957, 900.6410, 981.2151, 1092.8150, 1136.3699]),
        (EXAM(NODES, NODES), {}, [697.4456, 876.2341, 983.5072, 1092.9386, 1166.6122]),
        (EXAM(NODES, NODES, anchor=0), {}, [864.9061, 914.5108, 964.3689, 1092.9386, 1166.6122]),
        (EXAM(NODES, NODES, retrieval="weighted"), {}, [697.4376, 876.0483, 983.1632, 1092.5541, 1166.4264]),
        (Hybrid(NODES, NODES), {"w": 0.3}, [809.0092, 893.4328, 981.9645, 1092.9386, 1145.5483]),
    ],
)
def test_reference_values(model, values, expected):
    y = responses(model, design(), **values)
    assert y[6:] == pytest.approx(expected, abs=1e-4)
    if not model.epsilon:
        assert y[:6] == pytest.approx([675, 899.3359, 1042.1794, 1043.0697, 991.8558, 1059.5308], abs=1e-4)


def test_gormans_epsilon_makes_the_untrained_network_answer_38():
    assert round(responses(ALM(NODES, NODES, epsilon=1e-4), design())[0]) == 38


def test_gormans_table_of_the_exam_rule():
    known = np.array([[675.0, 1000, 1199]])
    answers = EXAM().respond({}, lambda x: known, np.array([100.0, 350, 600]), np.array([0.0, 800, 1000]))
    assert answers[0] == pytest.approx([716, 817, 895], abs=0.5)


points = st.integers(-40, 160).map(lambda n: 5.0 * n)
nodes = st.lists(points, min_size=2, max_size=9, unique=True)


@settings(max_examples=300)
@given(
    inputs=nodes,
    outputs=nodes,
    trials=st.lists(st.tuples(points, points), min_size=2, max_size=90),
    test_x=st.lists(points, max_size=5),
    draws=st.lists(st.tuples(st.floats(-40, 15), st.floats(0, 3), st.floats(0, 1)), min_size=1, max_size=20),
    options=st.fixed_dictionaries(
        {
            "epsilon": st.sampled_from([0, 0, 1e-4]),
            "anchor": st.none() | points,
            "retrieval": st.sampled_from(["nearest", "weighted"]),
            "output_scale": st.floats(0.2, 5),
        }
    ),
)
def test_kernel_matches_the_plain_equations(inputs, outputs, trials, test_x, draws, options):
    train_x, targets = zip(*trials, strict=True)
    assume(len(set(train_x)) > 1)
    problem = problem_of(Hybrid(inputs, outputs, **options), design(train_x, targets, test_x))
    log_c, lr, w = np.array(draws).T[..., None]
    fast = problem.simulate({"c": np.exp(log_c), "lr": lr, "w": w, "sigma": 0 * w}, RNG)["y"]
    same = {"epsilon": options["epsilon"], "anchor": options["anchor"], "scale": options["output_scale"]}
    compared = 0
    for got, (log_c, lr, w) in list(zip(fast, draws, strict=True))[:3]:
        with np.errstate(all="ignore"):
            expected, conditioning = plain(
                train_x,
                targets,
                test_x,
                inputs,
                outputs,
                np.exp(log_c),
                lr,
                w=w,
                weighted=options["retrieval"] == "weighted",
                **same,
            )
        if conditioning < 1e4:
            assert got == pytest.approx(expected, rel=1e-7, abs=1e-5 * conditioning)
            compared += 1
    assume(compared)  # An example counts only if something was compared, and too few of those is a failure.


def test_more_stimuli_and_targets_than_the_kernel_remembers():
    rng = np.random.default_rng(1)
    x = rng.permutation(np.tile(np.arange(150.0), 2))
    model = ALM(np.linspace(0, 150, 40), np.linspace(0, 300, 30))
    expected, _ = plain(x, 2 * x, [7.5], model.input_nodes, model.output_nodes, 0.05, 0.5)
    assert responses(model, design(x, 2 * x, [7.5]), c=0.05) == pytest.approx(expected, rel=1e-10)


def test_vector_exp():
    x = -np.geomspace(1e-9, 699, 2000)
    assert [vector_exp(it) for it in x] == pytest.approx(np.exp(x), rel=1e-13, abs=0)
    assert (vector_exp(0.0), vector_exp(-701.0), vector_exp(-np.inf)) == (1, 0, 0)


@pytest.mark.parametrize("fit_to", ["test", "train", "both"])
def test_likelihood_is_normal_on_the_scored_rows(fit_to):
    columns = design(test_x=[100, 100, 600, 1400, 600])
    columns["y"][[1, 7]] = np.nan
    problem = problem_of(
        EXAM(NODES, NODES, fit_to=fit_to), columns, fixed={"c": 2e-5, "lr": 0.5, "sigma": 90}
    )
    means, _ = plain(TRAIN_X, TARGETS, columns["x"][6:], NODES, NODES, 2e-5, 0.5, w=1)
    terms = norm.logpdf(columns["y"], means, 90)[
        {"train": slice(6), "test": slice(6, None), "both": slice(None)}[fit_to]
    ]
    assert problem.log_likelihood(problem.space.constants(1)) == pytest.approx(np.nansum(terms))


def test_a_network_that_diverges_has_no_likelihood_and_is_infinitely_far():
    problem = problem_of(
        ALM(NODES, NODES), design(TRAIN_X * 40, TARGETS * 40), fixed={"c": 1e-3, "lr": 1e9, "sigma": 9}
    )
    p = problem.space.constants(1)
    with np.errstate(all="ignore"):
        assert problem.log_likelihood(p) == -np.inf
        assert problem.distance(problem.summaries(p, RNG), np.ones(len(problem.observed))) == np.inf


def test_summaries_are_block_and_test_means_and_the_phases_count_alike():
    columns = design([1, 2, 1, 1, 2, 1], [5, 9, 5, 5, 9, 5], [3, 1, 3], y=[1, 2, 3, 10, np.nan, 30, 7, 8, 9])
    problem = problem_of(ALM(blocks=2), columns, fixed={"sigma": 0})
    assert problem.observed.tolist() == [2, 2, 20, 8, 8]
    assert problem.model.summary_weights(problem.data) == pytest.approx([1 / 6] * 3 + [1 / 4] * 2)
    assert len(problem_of(ALM(blocks=0), columns, fixed={"sigma": 0}).observed) == 7
    assert len(problem_of(ALM(blocks=2), columns).observed) == 6


def test_the_quick_summaries_are_those_of_a_simulation():
    problem = problem_of(
        Hybrid(NODES, NODES),
        design(TRAIN_X * 5, TARGETS * 5, TEST_X * 4),
        fixed={"c": 2e-5, "lr": 0.5, "w": 0.3, "sigma": 50},
    )
    p = problem.space.constants(20_000)
    quick, slow = problem.summaries(p, RNG), problem.calls.summaries(problem.simulate(p, RNG))
    assert quick.mean(axis=0) == pytest.approx(slow.mean(axis=0), abs=2.5)
    assert quick.std(axis=0) == pytest.approx(slow.std(axis=0), rel=0.03)


def test_trial_orders_the_rows_and_a_row_without_a_response_still_teaches():
    columns = design() | {"trial": np.array([1, 2, 3, 4, 5, 6, *[np.nan] * 5])}
    columns["y"][2] = np.nan
    order = np.random.default_rng(2).permutation(11)
    shuffled = {name: np.array(values)[order] for name, values in columns.items()}
    expected = np.where(np.isnan(columns["y"]), np.nan, responses(EXAM(NODES, NODES), design()))
    assert responses(EXAM(NODES, NODES), shuffled) == pytest.approx(expected[order], nan_ok=True)


def test_default_nodes_and_priors_do_not_depend_on_units():
    columns = design()
    rescaled = columns | {"x": columns["x"] / 100, "y": columns["y"] * 7, "target": columns["target"] * 7}
    first, second = (problem_of(EXAM(), it) for it in (columns, rescaled))
    y, scaled_y = (
        it.simulate(it.space.sample(np.random.default_rng(3), 5), np.random.default_rng(4))["y"]
        for it in (first, second)
    )
    assert scaled_y == pytest.approx(7 * y, rel=1e-6)
    assert (first.model.input_nodes, len(first.model.output_nodes)) == (
        [100, 600, 800, 900, 1000, 1200, 1400],
        12,
    )
    assert len(problem_of(ALM(), design(range(300), range(300), [])).model.input_nodes) == 100


def test_a_single_training_stimulus_is_anchored_at_zero():
    columns = design([800] * 6)
    assert responses(EXAM(NODES, NODES), columns) == pytest.approx(
        responses(EXAM(NODES, NODES, anchor=0), columns)
    )
    with pytest.raises(InputError, match="anchor"):
        problem_of(EXAM(NODES, NODES), design([0] * 6))


def test_a_subclass_may_ask_the_network_about_any_stimulus():
    class Shifted(EXAM):
        def respond(self, p, m, x, trained):
            return m(x + 13)

    expected, _ = plain(TRAIN_X, TARGETS, np.add(TEST_X, 13), NODES, NODES, 2e-5, 0.5)
    assert responses(Shifted(NODES, NODES), design()) == pytest.approx(expected)


def test_simulating_in_memory_keeps_the_original_targets():
    columns = design()
    problem = problem_of(ALM(NODES, NODES), columns | {"target": columns["y"]})
    again = problem.with_responses({"y": np.zeros(11)})
    assert again.data["design"].targets.tolist() == columns["y"][:6].tolist()
    assert again.space is problem.space
