import numpy as np

from zslkeras.data import sentences


def test_descriptions_are_embedded_once_and_again_if_their_file_is_damaged(tmp_path, monkeypatch):
    asked = []

    def lengths(texts):
        asked.append(texts)
        return np.array([[len(text)] for text in texts], float)

    monkeypatch.setenv("ZSLKERAS_CACHE", str(tmp_path))
    monkeypatch.setattr(sentences, "_embedded", lengths)
    for _ in range(2):
        assert sentences.embed_sentences(["a", "bcd"]).tolist() == [[1], [3]]
    [file] = tmp_path.glob("sentences/*")
    file.write_bytes(file.read_bytes()[:-3])
    assert sentences.embed_sentences(["a", "bcd"]).tolist() == [[1], [3]]
    assert sentences.embed_sentences(["ab", "cd"]).tolist() == [[2], [2]]
    assert asked == [["a", "bcd"], ["a", "bcd"], ["ab", "cd"]]
