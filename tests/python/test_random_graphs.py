"""The first few random graphs. docs/testing.md tells how to try more."""

from dataclasses import replace

import numpy as np
import pytest

from random_graphs.graph import Graph
from random_graphs.layers import KINDS, random_graph
from random_graphs.trial import Trial, random_trial

SEEDS = range(36)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_gives_the_exact_bits(seed: int) -> None:
    trial = random_trial(seed)
    assert trial.failure() is None, str(trial)


def test_the_graphs_have_every_kind_of_layer() -> None:
    drawn = {layer.kind for seed in SEEDS for layer in random_graph(seed).layers}
    assert drawn == {kind.__name__ for kind in KINDS}


def test_one_wrong_element_is_found_and_shrunk_to_its_layer() -> None:
    *others, last = random_graph(2).layers
    values = [value.copy() for value in last.output.values]
    values[-1].reshape(-1).view(np.uint8)[-1] ^= 1
    wrong = replace(last, output=replace(last.output, values=values))
    shrunk = Trial(Graph((*others, wrong)), "host", ("--no-fuse",)).shrunk()
    assert (shrunk.graph.layers, shrunk.options) == ((wrong,), ())
    assert "1 elements" in str(shrunk.failure())
