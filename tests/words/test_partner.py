import numpy as np
import pytest

from zslkeras.encoders.encoder import paired
from zslkeras.extraction.feature_rows import FeatureRows
from zslkeras.training.partner_choice import partner_weight


@pytest.mark.parametrize(("noises", "weight"), [((0.3, 5), 0.4), ((5, 0.3), 2.5)])
def test_the_backbone_that_tells_the_classes_apart_weighs_more(noises, weight):
    rng, labels = np.random.default_rng(0), np.arange(60) % 10
    own, other = (rng.normal(size=(10, 16))[labels] + noise * rng.normal(size=(60, 16)) for noise in noises)
    both = FeatureRows.of({"pooled": paired(own, other, 1).numpy()})
    assert partner_weight(both, 16, labels, np.arange(60)) == weight


def test_a_pair_lies_side_by_side_at_its_weights():
    np.testing.assert_allclose(paired([[3, 4]], [[0, 7]], 2.5), [[0.6, 0.8, 0, 2.5]], rtol=1e-6)
