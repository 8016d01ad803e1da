// The order of the tiled kernel's tiles, and where the parts of a cut one meet.

constexpr int SN_B_BOXES = SN_TILE_COLUMNS / SN_BOX;

// The first row and column, from the panel's corner, of the tile of one block of a cluster. A cluster's tiles lie one
// above the other. Tiles go down bands of rows, so that those in progress share most of what they read.
inline int2 sn_tile_corner(const sn_panel &panel, unsigned tile, unsigned rank) {
    constexpr unsigned BAND = 16 / SN_CLUSTER;
    unsigned top = tile / (BAND * panel.tiles_across) * BAND, within = tile - top * panel.tiles_across;
    unsigned height = min(BAND, panel.tiles_down - top);
    return {int((top + within % height) * SN_CLUSTER + rank) * SN_TILE_ROWS, int(within / height) * SN_TILE_COLUMNS};
}

inline unsigned sn_whole_tiles(const sn_panel &panel) {
    return panel.tiles_down * panel.tiles_across - panel.cut_tiles;
}

// Where one of sixteen lanes keeps its run of a part's sums. `piece` counts the parts of each block's tiles.
inline float4 *sn_part_run(const sn_panel &panel, int piece, int row, int box, int lane) {
    return (float4 *)(panel.partial + (piece * SN_TILE_ROWS + row) * SN_TILE_COLUMNS + box * SN_BOX) + lane;
}
