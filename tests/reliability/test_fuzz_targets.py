import random
from contextlib import suppress

import pytest

from remanent import RemanentError
from tests.reliability.fuzz.mutations import mutate
from tests.reliability.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_takes_its_seeds_and_survives_a_mutation_of_them(name, tmp_path):
    with TARGETS[name](tmp_path) as (run, seeds):
        assert seeds
        for seed in seeds:
            run(seed)
        with suppress(RemanentError):
            run(mutate(seeds[0], random.Random(0)))
