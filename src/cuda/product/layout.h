// What the host and the product kernels agree on. It is compiled both as C and as device code.
#ifndef SN_CUDA_PRODUCT_LAYOUT_H
#define SN_CUDA_PRODUCT_LAYOUT_H

// A line is a row of A or a column of B, and depth runs along k.
enum {
    // The copy engine moves boxes of 64 lines by 64 deep, of 16-bit values. One step of a product is one box deep.
    SN_BOX = 64,
    SN_BOX_BYTES = SN_BOX * SN_BOX * 2,
    SN_TILE_ROWS = 128,
    // Finished sums reach the epilogue in chunks: a box's width of floats for every row of the tile.
    SN_CHUNK_BYTES = SN_TILE_ROWS * SN_BOX * 4,
    SN_BARRIER_BYTES = 1024,
    // The tiled kernel has a team of threads that multiplies, one or two that apply the epilogue, and those that copy.
    SN_TEAM_THREADS = 256,
    SN_COPY_THREADS = 128,

    // The float32 values of one block, a box wide and this deep, share a scale.
    SN_BLOCK_DEPTH = 128,
    SN_PLANES = 3,
    SN_SURVEY_WORDS = 8,
    // Of every kernel but the tiled one.
    SN_PASS_THREADS = 256,
    SN_SIMPLE_COLUMNS = 64,
    SN_SIMPLE_THREAD_ROWS = 16,
};

// Lines `first` to `end` of an operand, as 16-bit planes that are stored the same way round as the operand.
typedef struct sn_planes {
    unsigned short *data;
    int pitch, plane_step; // in values
    float *scales;         // what undoes each block's scale: [depth / SN_BLOCK_DEPTH][scale_pitch]
    int scale_pitch;
    int first, end;
    int workers; // the thread blocks that a pass gives to this operand
} sn_planes;

// What the second pass over float32 operands tells the tiled kernel.
typedef struct sn_decision {
    int scheme;
    float unlift; // what the sums of bf16 planes are to be multiplied by
} sn_decision;

// The part of a product that is worked on at one time.
typedef struct sn_panel {
    sn_planes a, b;
    int k;
    // Tiles are counted by clusters. For each of the last `cut_tiles`, k is cut into `parts` of `part_steps` steps.
    int tiles_down, tiles_across, cut_tiles;
    int parts, part_steps;
    float *partial;    // the sums of those parts: [parts][cut_tiles][cluster][tile rows][tile columns]
    unsigned *surveys; // [a.workers + b.workers][SN_SURVEY_WORDS]
    sn_decision *decision;
} sn_panel;

#endif
