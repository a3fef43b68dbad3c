"""What every kernel stands on: compilation, vector registers and threads."""

from nearwise.runtime.arrays import (
    NO_SCALES,
    allocate,
    appended,
    is_mapped,
    prefetch_row,
    put_rows,
    read_only,
    scratch,
    spread_evenly,
    take_rows,
)
from nearwise.runtime.blas import one_blas_thread
from nearwise.runtime.cores import count_threads, environment_limits
from nearwise.runtime.errors import RowError, check_choice, check_count
from nearwise.runtime.extras import require
from nearwise.runtime.files import remove_scratch_folders, replacing, scratch_folder, spooled
from nearwise.runtime.jit import bound, inline, kernel, spliced, subroutine, target_features, to_int
from nearwise.runtime.memory import memory_limit
from nearwise.runtime.text import counted, did_you_mean, first_line, listed, printable, quoted, shortened
from nearwise.runtime.threads import (
    LONGEST_BLOCK,
    ProcessLock,
    checkpoint,
    count_stripes,
    run_blocks,
    run_each,
    split,
    steps,
)
from nearwise.runtime.vectors import (
    LINE,
    Vector,
    add_saturating,
    bits,
    convert,
    count_bits,
    emit_address,
    emit_call,
    emit_convert,
    emit_lanes,
    emit_splat,
    item,
    lane_numbers,
    largest,
    load,
    load_first,
    load_like,
    load_line,
    lowest_bit,
    magnitude,
    maximum,
    minimum,
    multiply_add,
    nonzero,
    per_cache_line,
    prefetch,
    reinterpret,
    smallest,
    splat,
    square_root,
    store,
    subtract_saturating,
    total,
    where,
)
