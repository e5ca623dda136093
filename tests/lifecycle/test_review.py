import numpy as np

from zslkeras.lifecycle.review import most_telling


def test_each_kind_of_photo_is_asked_for_once_and_the_many_doubtful_come_first():
    kinds = np.repeat([0, 1, 2], [20, 10, 1])
    probabilities = np.array([[1, 0, 0, 0, 0], [0, 0.5, 0.5, 0, 0], [0, 0, 0, 0.5, 0.5]])[kinds]
    # They weigh 20 x 0.2, 10 x 0.7 and 0.7.
    assert kinds[most_telling(np.eye(3)[kinds], probabilities, 3)].tolist() == [1, 0, 2]
