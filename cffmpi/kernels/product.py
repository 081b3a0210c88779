"""Matrix products, blocked in registers.

A matrix is a tuple (pointer, step between rows, step between columns). Each sum runs in order of its
index whatever the block's shape, so the blocking does not change a bit of the result.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from cffmpi.kernels.jit import WIDE_VECTORS, called, inlined
from cffmpi.kernels.lanes import Pointer, advanced, as_vector, call_llvm

Matrix = tuple[Pointer, int, int]
Vector = tuple[Pointer, int, int]  # pointer, step, length


def _emit_block(context: Any, builder: Any, kinds: Any, values: Any, first_row: Any, shape: Any) -> None:
    """One block of C = A·B, with all its sums in registers."""
    C, A, B = (cgutils.unpack_tuple(builder, value) for value in values[:3])
    depth, accumulate = values[5:]
    lanes, (height, width) = kinds[0][0].dtype, shape
    rows = [builder.add(first_row, first_row.type(i)) for i in range(height)]
    columns = [first_row.type(j) for j in range(width)]

    def at(matrix: Any, i: Any, j: Any) -> Any:
        return builder.gep(builder.gep(matrix[0], [builder.mul(i, matrix[1])]), [builder.mul(j, matrix[2])])

    cells = [(i, j) for j in range(width) for i in range(height)]
    sums = {cell: cgutils.alloca_once_value(builder, context.get_value_type(lanes)(None)) for cell in cells}
    with builder.if_then(accumulate):
        for i, j in cells:
            builder.store(builder.load(at(C, rows[i], columns[j])), sums[i, j])
    with cgutils.for_range(builder, depth) as k:
        left = [builder.load(at(A, i, k.index)) for i in rows]
        for j in range(width):
            right = as_vector(context, builder, builder.load(at(B, k.index, columns[j])), kinds[2][0].dtype, lanes)
            for i in range(height):
                total = call_llvm(builder, "fmuladd", left[i], right, builder.load(sums[i, j]))
                builder.store(total, sums[i, j])
    for i, j in cells:
        builder.store(builder.load(sums[i, j]), at(C, rows[i], columns[j]))


def _blocked_product(tallest: int, widest: int) -> Any:
    @intrinsic
    def strip(_: Any, C: Any, A: Any, B: Any, rows: Any, width: Any, depth: Any, accumulate: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            rows, width = values[3:5]
            done = builder.append_basic_block()
            switch = builder.switch(width, done)
            for columns in range(1, widest + 1):
                case = builder.append_basic_block()
                switch.add_case(columns, case)
                builder.position_at_end(case)
                left_over = builder.urem(rows, rows.type(tallest))
                whole = builder.sub(rows, left_over)
                with cgutils.for_range_slice(builder, rows.type(0), whole, rows.type(tallest)) as (row, _):
                    _emit_block(context, builder, signature.args, values, row, (tallest, columns))
                for height in range(1, tallest):
                    with builder.if_then(builder.icmp_unsigned("==", left_over, rows.type(height))):
                        _emit_block(context, builder, signature.args, values, whole, (height, columns))
                builder.branch(done)
            builder.position_at_end(done)

        C, A, B = (types.Tuple((matrix[0], types.intp, types.intp)) for matrix in (C, A, B))
        return types.void(C, A, B, types.intp, types.intp, types.intp, types.boolean), generate

    @inlined
    def product(C: Matrix, A: Matrix, B: Matrix, rows: int, columns: int, depth: int, accumulate: bool) -> None:
        """C = A·B, or C += A·B."""
        first = 0
        while first < columns:
            left = columns - first
            # The last two strips share evenly: a narrow one could not hide the FMA's latency.
            width = left if left <= widest else min(widest, (left + 1) >> 1)
            part = advanced(C[0], first * C[2]), C[1], C[2]
            strip(part, A, (advanced(B[0], first * B[2]), B[1], B[2]), rows, width, depth, accumulate)
            first += width

    return product


# The blocks fill the 32 registers of AVX-512, or the 16 of AVX2.
matrix_product = _blocked_product(3, 8) if WIDE_VECTORS else _blocked_product(3, 4)
_row_product = _blocked_product(1, 10)


@called
def add_product(result: Vector, table: Pointer, source: Vector) -> None:
    """result += table·source, for scalars that all lanes share, stored column after column."""
    row = source[0], 0, source[1]
    _row_product((result[0], 0, result[1]), row, (table, result[2], 1), 1, result[2], source[2], True)
