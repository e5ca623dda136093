import numpy as np
import pytest

import zslkeras
from zslkeras.data import DataSource, load_task
from zslkeras.extraction import extract


@pytest.mark.real_data
@pytest.mark.pretrained
def test_the_default_fit_on_a_fifth_of_cub(real_data, tmp_path, monkeypatch):
    cub = load_task(DataSource(dataset="cub", data_dir=real_data))
    task = cub.with_classes(np.concatenate([np.flatnonzero(cub.seen)[::5], np.flatnonzero(~cub.seen)[::5]]))
    model = zslkeras.fit(task, out=tmp_path / "first", verbose=False)
    assert model.report["test"]["zsl"] > 55
    assert model.report["test"]["h"] > 60
    assert model.report["detection"]["auroc"] > 85

    # The report is scored on the cache's int8 features, and `predict` runs float32.
    rows = task.test[::4]
    names = [prediction.classes[0] for prediction in model.predict([task.images[row] for row in rows])]
    quick = [p.classes[0] for p in model.predict([task.images[row] for row in rows], precision="int8")]
    assert np.mean(np.equal(names, quick)) > 0.92
    drawings = load_task(DataSource(dataset="shapes")).images[::200]
    assert np.mean([prediction.unknown for prediction in model.predict(drawings)]) >= 0.9

    monkeypatch.setattr(extract, "stream", lambda *_: pytest.fail("A second fit ran the backbone."))
    again = zslkeras.fit(task, out=tmp_path / "second", export=False, verbose=False)
    assert again.report["test"] == model.report["test"]
