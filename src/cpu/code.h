// What a kernel is compiled to on the CPU: steps that each work on a tile of rows and columns.
//
// The main kind of step is a chain. It interprets codes on a running value that stays in vector registers, a block of
// columns at a time. The other kinds move or make up the data that a chain cannot address.
#ifndef SN_CPU_CODE_H
#define SN_CPU_CODE_H

#include "base/sizes.h"
#include "engine/kernel.h"

enum {
    SN_CPU_LINE = 64,                     // bytes in a cache line, and in the widest vector
    SN_CPU_BLOCK_VECTORS = 8,             // the registers that hold a chain's running value
    SN_CPU_BLOCK_BYTES = 8 * SN_CPU_LINE, // the most that they hold
    // The most terms that a reduction adds one after another, as pairwise summation does in its base case. Along a row,
    // a chain adds that many blocks, and then that many such sums.
    SN_CPU_SEQUENTIAL_TERMS = 16,
    SN_CPU_LONGEST_STRIDE = 4, // in elements, that a chain loads itself
};

// Element [row, column] of a tile is at places[place] + row * row_step + column * column_step bytes.
typedef struct sn_cpu_view {
    int place;
    int64_t row_step, column_step;
} sn_cpu_view;

// An operand is a vector (V) or one number for all columns (S). A name without a suffix is the form with only vectors,
// and the other forms follow it: add 1 if x is a number, and 2 if y is.
#define SN_CPU_FORMS_X_(name) SN_C_##name, SN_C_##name##_S
#define SN_CPU_FORMS_XY_(name) SN_CPU_FORMS_X_(name), SN_C_##name##_VS, SN_C_##name##_SS
#define SN_CPU_FOLDS_(name) SN_C_##name##_ADD, SN_C_##name##_MUL, SN_C_##name##_MAX, SN_C_##name##_MIN

// `a` is the running value. A chain's lanes are all 32 or all 64 bits wide, and hold floats or integers (I). Or else
// they are all bytes, which have only the plain loads and stores, LOAD_BOOL, WHERE and the elementwise codes for
// integers.
typedef enum sn_cpu_opcode {
    SN_C_END,

    SN_C_PREFETCH, // into L2, the block that lies y.column_step bytes after x
    SN_CPU_FORMS_X_(LOAD),
    SN_C_LOAD_STEPPED, // of every second element or more, up to SN_CPU_LONGEST_STRIDE
    SN_C_STORE,
    SN_C_STREAM, // a store that bypasses the caches

    // Loads and stores that convert.
    SN_C_LOAD_U8,
    SN_C_LOAD_BOOL,
    SN_C_STORE_U8,
    // In 32-bit lanes:
    SN_C_LOAD_F16,
    SN_C_LOAD_BF16,
    SN_C_STORE_F16,
    SN_C_STORE_BF16,
    SN_C_STORE_EXACT_BF16, // of a value that needs no rounding
    // In 64-bit lanes:
    SN_C_LOAD_F32,
    SN_C_LOAD_I32,
    SN_C_STORE_F32,
    SN_C_STORE_I32,
    SN_C_STORE_F64_AS_I32,
    SN_C_STORE_I64_AS_F32,

    // a = f(a)
    SN_C_TO_FLOAT,
    SN_C_TO_ODD_FLOAT, // from which a half is rounded as from the integer
    SN_C_TO_INTEGER,
    SN_C_TO_U8,
    SN_C_NEG,
    SN_C_ABS,
    SN_C_SIGN,
    SN_C_SQUARE,
    SN_C_RELU,
    SN_C_FLOOR,
    SN_C_CEIL,
    SN_C_ROUND,
    SN_C_SQRT,
    SN_C_RSQRT,
    SN_C_INEG,
    SN_C_IABS,
    SN_C_ISIGN,
    SN_C_IRELU,
    SN_C_INOT,
    SN_C_WRAP_U8,
    // In 64-bit lanes only:
    SN_C_SHORTEN, // to an f32 from which a half is rounded as from the f64
    // In 32-bit lanes only:
    SN_C_ROUND_F16,
    SN_C_ROUND_BF16,
    SN_C_EXP,
    SN_C_LOG,
    SN_C_TANH,
    SN_C_ERF,
    SN_C_SIGMOID,
    SN_C_SOFTPLUS,
    SN_C_GELU,
    SN_C_GELU_TANH,

    // a = f(a, x), or f(x, a) where the name starts with R.
    SN_CPU_FORMS_X_(ADD),
    SN_CPU_FORMS_X_(SUB),
    SN_CPU_FORMS_X_(RSUB),
    SN_CPU_FORMS_X_(MUL),
    SN_CPU_FORMS_X_(DIV),
    SN_CPU_FORMS_X_(RDIV),
    SN_CPU_FORMS_X_(MAX),
    SN_CPU_FORMS_X_(RMAX),
    SN_CPU_FORMS_X_(MIN),
    SN_CPU_FORMS_X_(RMIN),
    SN_CPU_FORMS_X_(LT),
    SN_CPU_FORMS_X_(LE),
    SN_CPU_FORMS_X_(GT),
    SN_CPU_FORMS_X_(GE),
    SN_CPU_FORMS_X_(EQ),
    SN_CPU_FORMS_X_(NE),
    SN_CPU_FORMS_X_(SQUARE_FMA), // with `a` as both factors
    SN_CPU_FORMS_X_(SQUARE_FMS),
    SN_CPU_FORMS_X_(SQUARE_FNMA),
    SN_CPU_FORMS_X_(IADD),
    SN_CPU_FORMS_X_(ISUB),
    SN_CPU_FORMS_X_(IRSUB),
    SN_CPU_FORMS_X_(IMUL),
    SN_CPU_FORMS_X_(IMAX),
    SN_CPU_FORMS_X_(IMIN),
    SN_CPU_FORMS_X_(ILT),
    SN_CPU_FORMS_X_(ILE),
    SN_CPU_FORMS_X_(IGT),
    SN_CPU_FORMS_X_(IGE),
    SN_CPU_FORMS_X_(IEQ),
    SN_CPU_FORMS_X_(INE),
    SN_CPU_FORMS_X_(IAND),
    SN_CPU_FORMS_X_(IOR),
    SN_CPU_FORMS_X_(IXOR),

    // a = f(x, y), where x is a vector: a load and the code after it in one. The second form has a number for y.
    SN_CPU_FORMS_X_(LOAD_ADD),
    SN_CPU_FORMS_X_(LOAD_SUB),
    SN_CPU_FORMS_X_(LOAD_MUL),

    // a = f(a, x, y), where `a` is a factor or the condition.
    SN_CPU_FORMS_XY_(FMA),
    SN_CPU_FORMS_XY_(FMS),
    SN_CPU_FORMS_XY_(FNMA),
    SN_CPU_FORMS_XY_(WHERE),
    // a = f(x, y, a), where y is a vector.
    SN_CPU_FORMS_X_(RFMA),
    SN_CPU_FORMS_X_(RFMS),
    SN_CPU_FORMS_X_(RFNMA),
    // With a vector that the number at z scales, which would otherwise be spilled: a*x + y*z, and x*z / a.
    SN_CPU_FORMS_X_(FMA_SCALED),
    SN_C_RDIV_SCALED,

    // Combines `a` into the row at x, which a tile's first row overwrites.
    SN_CPU_FOLDS_(ACROSS),
    SN_CPU_FOLDS_(IACROSS),
    // Combines all of a row's `a` into the vector at y, by way of another at z. The last two add up a*a and a*x.
    SN_CPU_FOLDS_(ALONG),
    SN_CPU_FOLDS_(IALONG),
    SN_C_ALONG_SQUARES,
    SN_C_ALONG_PRODUCTS,
    SN_C_COUNT,
} sn_cpu_opcode;

typedef struct sn_cpu_code {
    sn_cpu_opcode opcode;
    int z; // a place that is the same for the whole run
    sn_cpu_view x, y;
} sn_cpu_code;

typedef struct sn_cpu_frame sn_cpu_frame;
typedef struct sn_cpu_step sn_cpu_step;
typedef struct sn_cpu_shuffle sn_cpu_shuffle;
typedef struct sn_cpu_fold sn_cpu_fold;
typedef void sn_cpu_work(const sn_cpu_step *step, sn_cpu_frame *frame, int64_t rows, int64_t columns);

// The first member of what a dense, sparse or sampled product knows about its operands.
typedef struct sn_cpu_factors {
    sn_cpu_work *multiply; // the PRODUCT step
} sn_cpu_factors;

// One thread's state while it runs a program.
struct sn_cpu_frame {
    int64_t coordinates[SN_MAX_DIMS]; // of the tile's first point
    char **places;
    const sn_cpu_factors *factors;
    int64_t bad_index, bad_size; // an index that was out of range, if `failed`
    bool failed;
};

// Which of a tile's two dimensions a step covers.
typedef enum sn_cpu_shape {
    SN_SHAPE_ONE,
    SN_SHAPE_X,    // one row
    SN_SHAPE_Y,    // one element for each row, laid out as a row
    SN_SHAPE_XY,   // all
    SN_SHAPE_FLAT, // all, with the rows end to end as one
    SN_SHAPE_COUNT,
} sn_cpu_shape;

// The signature of the user's loops, for any type.
typedef void sn_cpu_loop(void *out, const void *x, const void *y, const void *z, size_t count);

// The inputs of a gather, an index or random numbers. One that is absent has the place SN_NONE.
enum { SN_IN_SOURCE, SN_IN_SHIFT, SN_IN_GUARD, SN_IN_SEED, SN_IN_OFFSET, SN_IN_COUNT };

// The elements that a pooling combines, whose columns are neighbours in memory.
typedef struct sn_cpu_pooling {
    int rows, columns;
    int64_t row_stride, stride; // in elements, between its rows and between one window and the next
    int64_t line;               // with a table of columns, the windows that lie so
} sn_cpu_pooling;

struct sn_cpu_step {
    sn_cpu_work *work;
    sn_cpu_shape shape;
    uint32_t dims; // it runs again when the tile moves along one of these
    const sn_cpu_code *codes;

    // A chain that has an `out` starts its full blocks where that is aligned, unless it has an in[0] that then is not.
    sn_cpu_view out, in[SN_IN_COUNT];
    bool may_repeat; // a chain that can take a column twice: it neither reduces, streams nor works in place

    // For every step but a chain. Where no one step leads from column to column of in[0] or `out`, its view's is 0, and
    // a table has each column's offset in elements. The table is padded to whole vectors.
    const int32_t *from_columns, *to_columns;
    sn_cpu_shuffle *shuffle; // a copy's, or NULL
    // A copy or a fold prefetches so many bytes after what it reads, and a copy after what it writes, unless 0.
    int64_t ahead, out_ahead;
    int size;        // the bytes of one element of `out`
    bool wide_index; // the shift, or the index to be checked, is i64
    sn_cpu_loop *loop;
    const sn_cpu_fold *fold;
    sn_cpu_pooling window;
    const sn_instr *instr;
    const sn_access *access;
    int rank;
};

// Where a reduction's op comes among SN_CPU_FOLDS_.
static inline int sn_cpu_fold_number(sn_op_id op) {
    return op == SN_OP_ADD ? 0 : op == SN_OP_MUL ? 1 : op == SN_OP_MAXIMUM ? 2 : 3;
}

static inline char *sn_cpu_at(char *const *places, const sn_cpu_view *view, int64_t row, int64_t column) {
    return places[view->place] + row * view->row_step + column * view->column_step;
}

static inline int64_t sn_cpu_column_offset(const int32_t *table, int size, int64_t column_step, int64_t column) {
    return table ? (int64_t)table[column] * size : column * column_step;
}

// The value of a step's index map at the tile's first point, without its shift.
static inline int64_t sn_cpu_position(const sn_access *access, const sn_cpu_frame *frame, int rank) {
    int64_t position = access->offset;
    for (int d = 0; d < rank; d++) position += access->strides[d] * frame->coordinates[d];
    return position;
}

#endif
