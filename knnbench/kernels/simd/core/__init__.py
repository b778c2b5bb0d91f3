"""What pairwise and search share: the tile, packing, the rounding bound, exact distances and the split into tasks."""
