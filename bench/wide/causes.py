"""Why the slowest cases are slow, for the manual's list of them. Each key is a regular expression for case names."""

CAUSES: dict[str, dict[str, str]] = {
    "cpu": {
        "file/load_npy/bool": "Sinter also checks that each byte is 0 or 1",
        "file/(load|save)_(npy|kaldi)/": "Both sides wait for the kernel to copy to or from the page cache",
        "reduce/argmax_3_wide_columns": "So few columns take three kernels: the extremes of blocks, the best block, "
        "and the position in it",
        "reduce/sum_3_wide_rows": "Each of the three terms is picked out of the same vectors by a load of its own",
        "reduce/sum_20_wide_rows": "Each row takes two loads, one mostly empty, and a share of a tree over the lanes",
        "index/(lookup|gather/|gather_labels|gather_pairs)": "The indices are checked in a pass of their own over "
        "each tile, before the elements are picked",
        "image/max_unpool": "PyTorch is given the positions that its forward pass saved, and never reads the image. "
        "Sinter compares each pixel with every window over it, in passes over alternate rows and columns",
        "index/one_hot": "Sinter compares at every element, where PyTorch clears the result and sets one in each row",
        "packed/add_dense": "The half that is not stored has to be transposed. The peers hold the whole matrix",
        "packed/matmul": "Each block is unpacked before it is multiplied. The peers hold the whole matrix",
        "reduce/argmax_rows/.*/small": "Each short row ends with a search across the lanes",
        "layout/(3_of_4|rank_6_(sliced|broadcast))": "The elements are put in order in one step over each tile and "
        "used in a second, so loading does not overlap the rest as in a compiled loop",
        "layout/shifted_in_place": "The source goes through a temporary, where NumPy calls memmove",
        "view/(stack_last|pad_narrow|concatenate_narrow)": "Each piece is written in a pass of its own over the "
        "result, which therefore cannot bypass the caches",
        "view/moving_mean": "Each term of a window is an unaligned load, which spans two cache lines",
        "image/col2patch": "The columns at the edges are passes of their own, which copy single elements",
        "reduce/max_columns/f16": "Each element is widened to f32, and tested for NaN as it is compared",
        "user/leaky_relu/f16": "The op's loop works on f32, so each tile is widened before it and narrowed after it",
    },
    "cuda": {
        "view/concatenate_8": "Each part is a launch at the speed of memory, and reads its operand anew. JAX finds "
        "the repeated ones in the cache",
        "random/uniform/f64": "Each number takes a word from each of two Philox blocks",
        "view/pad/u8": "Each byte is tested against the four edges, and loaded by itself",
        "copy/to_device_as_f16": "The copy and the conversion are two steps, with a temporary between them",
        "index/scatter_rows": "The last entry for each row is found in a launch of its own, so that it wins on every "
        "run. The peers let any repeat win",
        "view/moving_mean": "Each element is loaded from the cache once for every window that has it",
        "layout/(channels_last/f16|rank_6_permuted)": "With short, odd sides, elements move one at a time",
        "rows/cosine_grad_at": "The rows go through a temporary, and then a scatter that sorts them",
        "index/scatter_add": "Each position's entries are first listed or sorted, so that their sum has the same bits "
        "on every run. The peers use float atomics",
        "sparse/spmv_transposed": "A pass multiplies the values before they are gathered in transposed order, where "
        "the peer has a copy in it",
        "packed/(sum_rows|add_dense|unpack/|spmv)": "One triangle is read across its rows, uncoalesced. The peers hold "
        "the whole matrix",
        "packed/matmul": "It unpacks a whole matrix for cuBLAS, which the peers have to begin with",
        "packed/gram": "The product goes to a square temporary, and a second kernel packs it",
    },
}
