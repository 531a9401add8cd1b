"""A script that traverses the structure of an HDF5 file, in a process that may crash or time out.

Its arguments are the path, and the timeout in seconds for each object. It prints one line once it has started, and
exits with 0 if the structure is intact. It imports nothing from this package, so that it starts quickly.
"""

import faulthandler
import sys
from itertools import product

import h5py


def probe_object(node: h5py.Group | h5py.Dataset, timeout_seconds: float) -> None:
    """Read the attributes, strings and chunks of `node` and of its descendants."""

    def restart_timeout() -> None:
        faulthandler.dump_traceback_later(timeout_seconds, exit=True)  # its thread does not need the GIL

    restart_timeout()
    for name in node.attrs:
        node.attrs[name]
    if isinstance(node, h5py.Group):
        for name in node:
            probe_object(node[name], timeout_seconds)
    elif node.dtype.kind == "O":
        node[()]
    elif node.chunks and node.id.get_num_chunks():
        # An ordinary read would return fill values for a chunk that a damaged index no longer lists.
        for offset in product(*map(range, [0] * node.ndim, node.shape, node.chunks, strict=True)):
            restart_timeout()
            node.id.read_direct_chunk(offset)


if __name__ == "__main__":
    print("started", flush=True)
    faulthandler.dump_traceback_later(float(sys.argv[2]), exit=True)
    with open(sys.argv[1], "rb") as file, h5py.File(file) as root:
        probe_object(root, float(sys.argv[2]))
