"""The inner loop of the motif scan, as LLVM vector code. It is 3 to 5 times faster than numba's loop over the lanes."""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from netmox.runtime.jit import kernel

KMER_LENGTH = 4
LANE_COUNT = 32  # The number of motif strands that are scanned together. Their sums and maxima fit in registers.


@kernel
def scan_windows(
    kmers: np.ndarray, starts: np.ndarray, tables: np.ndarray, maxima: np.ndarray, offsets: np.ndarray
) -> None:
    """Raise `maxima` (sequences x motif strands) to each window's score, the sum of its `kmers` in `tables`.

    Sequence i is `kmers[starts[i] : starts[i + 1] - 1]`, and `tables` is segments x k-mers x strands, in float32 or
    int16. `offsets` receives, as int16, the offset of the first best window.
    """
    for sequence in range(len(starts) - 1):
        _scan_sequence(
            kmers[starts[sequence] :],
            starts[sequence + 1] - starts[sequence] - 1,
            tables,
            maxima[sequence],
            offsets[sequence],
        )


@intrinsic
def _scan_sequence(_: Any, kmers: Any, window_count: Any, tables: Any, maxima: Any, offsets: Any) -> Any:
    """Do the work of `scan_windows` for the first `window_count` of `kmers`. All arrays are contiguous."""

    def emit_scan(context: Any, builder: Any, signature: Any, operands: Any) -> None:
        kmer_array, table_array, maximum_array, offset_array = (
            context.make_array(signature.args[index])(context, builder, operands[index]) for index in (0, 2, 3, 4)
        )
        is_float, int64 = isinstance(tables.dtype, types.Float), ir.IntType(64)
        add, compare = (builder.fadd, builder.fcmp_ordered) if is_float else (builder.add, builder.icmp_signed)
        score_type = ir.VectorType(context.get_value_type(tables.dtype), LANE_COUNT)
        offset_type = ir.VectorType(ir.IntType(16), LANE_COUNT)
        table_rows, maximum_row = (
            builder.bitcast(array.data, score_type.as_pointer()) for array in (table_array, maximum_array)
        )
        segment_count, kmer_count, _ = cgutils.unpack_tuple(builder, table_array.shape)
        best_scores = cgutils.alloca_once_value(builder, builder.load(maximum_row, align=1))
        best_offsets, sums = (
            cgutils.alloca_once_value(builder, offset_type(None)),
            cgutils.alloca_once(builder, score_type),
        )
        with cgutils.for_range(builder, operands[1]) as window:
            builder.store(score_type(None), sums)
            with cgutils.for_range(builder, segment_count) as segment:
                position = builder.add(window.index, builder.mul(segment.index, int64(KMER_LENGTH)))
                kmer = builder.zext(builder.load(builder.gep(kmer_array.data, [position])), int64)
                row = builder.gep(table_rows, [builder.add(builder.mul(segment.index, kmer_count), kmer)])
                builder.store(add(builder.load(sums), builder.load(row, align=1)), sums)
            is_better = compare(">", builder.load(sums), builder.load(best_scores))
            builder.store(builder.select(is_better, builder.load(sums), builder.load(best_scores)), best_scores)
            offset = builder.insert_element(offset_type(None), builder.trunc(window.index, ir.IntType(16)), int64(0))
            offset = builder.shuffle_vector(offset, offset, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))
            builder.store(builder.select(is_better, offset, builder.load(best_offsets)), best_offsets)
        builder.store(builder.load(best_scores), maximum_row, align=1)
        builder.store(builder.load(best_offsets), builder.bitcast(offset_array.data, offset_type.as_pointer()), align=1)

    return types.none(kmers, types.int64, tables, maxima, offsets), emit_scan
