import pickle

import numpy as np
import pytest

import bayes_wordiff as bw
from bayes_wordiff.utils.spill import SpillFile


def test_arrays_are_restored_exactly_also_after_pickling():
    file = SpillFile()
    arrays = [np.array([[1, np.nan, 2**24]]), np.array([[2.0**24 + 1], [0.1]]), np.eye(3, dtype=np.float32)[:, ::2]]
    spilled = [*map(file.write_array, arrays)]
    assert [reference.stored_dtype for reference in spilled] == [np.float32, np.float64, np.float32]
    for reference, array in zip(spilled, arrays, strict=True):
        np.testing.assert_array_equal(np.asarray(reference), array, strict=True)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(reference)), array, strict=True)


@pytest.mark.usefixtures("small_partitions")
def test_a_chunked_fit_reads_each_partition_once(defective_corpus):
    counts, shapes = defective_corpus.to_chunked().counts, []

    def record_read(partition):
        shapes.append(partition.shape)
        return partition

    corpus = bw.Corpus(counts.copy(data=counts.data.map_blocks(record_read, meta=np.empty((0, 0)))))
    bw.fit(corpus, method="marginal", progress=False).selection.data.load()
    assert sorted(shapes) == [(20, 300), (25, 300), (25, 300)]
