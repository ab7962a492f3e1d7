"""Arrays with a row for every point of a scan: in memory while they fit, and in scratch files beyond that.

Either kind is a plain numpy array. One in a file costs no memory so long as it is walked in `blocks`.
"""

import math
import mmap
import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from hbim.core.arrays import Array, Ints
from hbim.core.resources import current, require_disk, scratch_error
from hbim.core.threads import row_blocks, thread_map

BLOCK_ROWS = 2_000_000  # Whole chunks of a LAZ file.
WRITTEN_ROWS = 250_000
_MEMORY_SHARE = 0.25
_RECORD_BYTES = 20
_SMALL_BYTES = 1 << 20
_SLAB_BYTES = 1 << 27  # Small arrays share a file, since a process may hold only a few hundred open.

_lock = threading.RLock()
_held: dict[int, int] = {}
_maps: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_slab: Callable[[], mmap.mmap | None] = lambda: None  # noqa: E731


def zeros(shape: int | tuple[int, ...], dtype: Any) -> Array:
    """Zeros, in a scratch file if the arrays made here already take their share of the memory."""
    shape, dtype = shape if isinstance(shape, tuple) else (shape,), np.dtype(dtype)
    size = math.prod(shape) * dtype.itemsize
    if size < _SMALL_BYTES:
        return np.zeros(shape, dtype)
    with _lock:
        share = _MEMORY_SHARE * current().memory_bytes
        # Where most of a scan's arrays must go to disk anyway, the memory is better left to its model.
        if size + sum(_held.copy().values()) > share or max(shape) * _RECORD_BYTES > share:
            return np.ndarray(shape, dtype, *_file_room(size))
        array = np.zeros(shape, dtype)
        _held[id(array)] = size
        weakref.finalize(array, _held.pop, id(array), None)
        return array


def _in_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


def _file_room(size: int) -> tuple[mmap.mmap, int]:
    """A mapped file and an offset in it. The file has no name, so it goes with its last array or with the process."""
    global _slab
    size = _in_pages(size)
    if (slab := _slab()) is None or slab.tell() + size > len(slab):
        length = max(size, min(_SLAB_BYTES, 8 * size))
        require_disk(length, "The next step")
        try:
            with tempfile.TemporaryFile(dir=current().disk) as file:
                file.truncate(length)
                if hasattr(os, "posix_fallocate"):  # Or a disk that filled up later would end the process.
                    os.posix_fallocate(file.fileno(), 0, length)
                slab = watched(mmap.mmap(file.fileno(), length))
        except OSError as error:
            raise scratch_error(current().disk, error) from error
        _slab = weakref.ref(slab)
    start = slab.tell()
    slab.seek(start + size)
    return slab, start


def watched(mapped: mmap.mmap) -> mmap.mmap:
    """Have `release` let go of this file's pages too."""
    with _lock:
        _maps.add(mapped)
    return mapped


def release() -> None:
    """Hand the mapped files' pages back to the system's cache. Their contents stay."""
    with _lock:
        for mapped in _maps if hasattr(mmap, "MADV_DONTNEED") else ():
            mapped.madvise(mmap.MADV_DONTNEED)


class Shelf:
    """Keeps objects in memory until their arrays fill `room_bytes`, and the arrays of later ones in scratch files."""

    def __init__(self, room_bytes: float) -> None:
        self._room_bytes = room_bytes

    def put[Value](self, value: Value) -> Value:
        """The object, or a copy of it. Go through such objects `in_turn`."""
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(value, 5, buffer_callback=buffers.append)  # Without its arrays, which are not copied.
        arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
        self._room_bytes -= sum(map(len, arrays))
        if self._room_bytes >= 0:
            return value
        with _lock:
            room, start = _file_room(sum(_in_pages(len(each)) for each in arrays))
        offsets = accumulate((_in_pages(len(each)) for each in arrays), initial=start)
        copies = [np.ndarray(len(each), np.uint8, room, offset) for each, offset in zip(arrays, offsets)]
        thread_map(lambda pair: np.copyto(*pair), zip(copies, arrays))  # New pages are slow to touch.
        release()
        return pickle.loads(outline, buffers=copies)


def in_turn[Item](items: Iterable[Item]) -> Iterator[Item]:
    """The items. What the work on one touched in scratch files is released before the next."""
    for item in items:
        yield item
        release()


def blocks(count: int, rows: int | None = None) -> Iterator[slice]:
    """Slices over `count` rows. What one of them touched in scratch files is released before the next."""
    return in_turn(row_blocks(count, rows or BLOCK_ROWS))


def each_block(job: Callable[[slice], object], count: int, rows: int = 1 << 16) -> None:
    """Do `job` on all cores, in slices that fit the cache."""
    for block in blocks(count):
        pieces = row_blocks(block.stop - block.start, rows)
        thread_map(job, [slice(block.start + piece.start, block.start + piece.stop) for piece in pieces])


def computed(values_of: Callable[[slice], Array], count: int) -> Array:
    """One array from the values of each block of rows."""
    if count <= BLOCK_ROWS:
        return values_of(slice(0, count))
    model = values_of(slice(0, 1))
    array = zeros((count, *model.shape[1:]), model.dtype)
    for block in blocks(count):
        array[block] = values_of(block)
    return array


def mapped(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function(*arrays)`, for one that treats each row by itself."""
    return computed(lambda rows: function(*(values[rows] for values in arrays)), len(arrays[0]))


def converted(values: Array, dtype: Any) -> Array:
    """The values in another type, or themselves if they have it."""
    return values if values.dtype == dtype else mapped(lambda some: some.astype(dtype), values)


def joined(arrays: Sequence[Array]) -> Array:
    """The arrays end to end, as a new one."""
    array, start = zeros((sum(map(len, arrays)), *arrays[0].shape[1:]), np.result_type(*{a.dtype for a in arrays})), 0
    for values in arrays:
        for block in blocks(len(values)):
            array[start + block.start : start + block.stop] = values[block]
        start += len(values)
    return array


def take(values: Array, rows: Array | slice) -> Array:
    """`values[rows]` for a slice, a mask or row numbers, which are best in ascending order."""
    if isinstance(rows, slice) or len(values) <= BLOCK_ROWS:
        return values[rows]
    if rows.dtype == bool:
        chosen, start = zeros((count_of(rows), *values.shape[1:]), values.dtype), 0
        for block in blocks(len(values)):
            some = values[block][rows[block]]
            chosen[start : (start := start + len(some))] = some
        return chosen
    chosen = zeros((len(rows), *values.shape[1:]), values.dtype)
    cuts = np.sort(np.searchsorted(rows, range(BLOCK_ROWS, len(values), BLOCK_ROWS)))
    for start, stop in zip((0, *cuts), (*cuts, len(rows))):
        if stop > start:
            chosen[start:stop] = values[rows[start:stop]]
            release()
    return chosen


def count_of(mask: Array) -> int:
    """How many values are true."""
    return sum(int(np.count_nonzero(mask[block])) for block in blocks(len(mask)))


def tally(ids: Ints, least: int = 0) -> Ints:
    """How often each whole number from 0 occurs, for at least `least` of them."""
    counts = np.zeros(least, np.int64)
    for block in blocks(len(ids)):
        more = np.bincount(ids[block].astype(np.intp, copy=False), minlength=len(counts))
        counts = more + np.pad(counts, (0, len(more) - len(counts)))
    return counts


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and the greatest value, which are NaN only if all are."""
    ends = np.array([(np.fmin.reduce(values[block]), np.fmax.reduce(values[block])) for block in blocks(len(values))])
    return np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])


def everywhere(test: Callable[..., Array], *arrays: Array) -> bool:
    """Whether `test(*arrays)` holds in every row."""
    return all(test(*(values[block] for values in arrays)).all() for block in blocks(len(arrays[0])))
