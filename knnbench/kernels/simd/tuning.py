"""Every tuned number of `simd`. Each decides how long a call takes, and none what it may return.

A cost is a time, in units of what the tile takes for one multiply-add. Sizes that follow from the CPU's
registers are in `codegen/host.py`, and those that the rounding bound relies on in `core/rounding.py`.
"""

from knnbench.kernels.bound import RUN
from knnbench.kernels.simd.codegen.host import FEATURES, ROWS, VECTOR_BYTES

# Caches and memory

BLOCK_BYTES = 6144 * VECTOR_BYTES  # of packed training rows, to stay in L2, which has grown with the vector width
PREFETCH_VALUES = 1024  # from the start of the next panel; the CPU's own prefetcher takes over from there
READ_AHEAD_BYTES = 4096  # of rows that are being packed
TEST_ROW_BYTES = 24 << 20  # that all threads together may hold for their test rows
MOST_TEST_ROWS = 2400  # in a task; more repay it no better, and push its workspace out of the cache
CONVERTED_BYTES = 16 << 20  # that all threads together may hold of rows that were gathered or converted
LEAST_THREAD_BYTES = 2 << 20  # that one thread may hold of either, however many there are
LEAST_BLOCK_ROWS = 256  # that are gathered or converted at a time, however long they are
PARTIAL_RESULT_BYTES = 2 << 20  # for each thread, of neighbours in parts of the training rows that wait to be merged

# Splitting a job among threads

THREAD_COST = 12_000_000  # the least work that repays waking a thread
TASK_COST = 1_500_000
PAIR_COST = 8  # of handling a pair of rows, beyond its dimensions
PACKING_COST_IN_ROWS = 24  # packing a training row takes as long as this many test rows do against it
CONVERTING_COST_PER_DIM = 100  # of gathering or converting a training row
BRIEF_COST = 10_000_000_000  # of one call of compiled code, which Ctrl-C waits for: about a tenth of a second
LAST_TASK_WAIT = 0.02  # in tasks: cores are not equally quick, so some wait for the last one

# Centring

CENTRE_TRIPLES, SCALE_TRIPLES = 9, 3  # of rows that each is taken from; powers of 3
SCALED_EXPONENT = 10  # offsets are scaled to about 2 to this power, where float32 has room on both sides

# Pairwise

SMALL_MATRIX_COST = 5_000_000  # below this, no split is planned
PACKING_COST_IN_PAIRS = 3  # packing a row takes as long as this many distances between single rows
TILE_SET_UP_IN_PAIRS = 15
ROW_BATCH = 64  # training rows that stay in the cache while each test row meets them, where there is no tile
WRITING_COST = 24  # of finishing and storing one float32 distance
TEST_ROW_COST_PER_DIM = 40
DIRECT_DIMS = 16  # up to here, direct differences are no slower than the expansion
CACHED_RESULT = 1 << 17  # entries; those of a larger result are fetched while their tile is summed
SLAB_DIMS = 6 * RUN  # that the tile sums at a time, where rows are more than twice as long
CANCELLING_SAMPLES = 128  # pairs that are tried to see how many entries would cancel
PAIRS_PER_SAMPLE = 100  # in the smallest matrix that repays the sampling
RECOMPUTE_COST, RECOMPUTE_COST_PER_DIM = 1000, 6  # of an entry that cancelled
# What direct differences add to each multiply-add. AMD's cores subtract in pipes of their own; others share.
DIFFERENCE_COST = 0.15 if "sse4a" in FEATURES else 1.0

# Search

SMALL_SEARCH_COST, SMALL_SEARCH_NEIGHBOURS = 2_000_000, 1200  # below both, no split is planned
UNSCREENED_QUERIES = 3  # up to here, packing the training rows costs more than it saves
COARSE_QUERIES = 2 * ROWS  # from here, rounding the rows to 16 bits repays
COARSE_DIMS = range(12, 6144)  # with fewer it saves nothing, and with more it rules out too little
NEIGHBOUR_COST, NEIGHBOUR_COST_PER_DIM = 6000, 24  # of finding and ranking each of a query's k
HIT_COST = 1200  # of putting a row on a shortlist, and the hits like it that follow
RANK_COST, RANK_COST_PER_DIM = 2000, 24  # of listing a row and of its exact distance
BYTE_CROWD = 24  # rows for each neighbour that a shortlist may hold, where the screen is in 8 bits
THINNING_COST, THINNING_COST_PER_NEIGHBOUR = 8000, 600  # of finding the k-th bound in a shortlist, and using it
COUNTING_SORT_VECTORS = 16  # the longest run that is sorted by counting; longer ones are merged

# The survey before a large search

SURVEY_COST, SURVEY_QUERIES, SURVEY_ROWS = 300_000_000, 96, 4096  # the least that repay it
SAMPLE_SHARE = 16  # it reads at most one training row in so many
STEEPENING = 1.3  # how much faster the count of rows grows with distance at the k-th neighbour than in the sample
# Rows form clusters if the squares within one are under this share of the typical, and differ by less than this factor.
CLUSTER_SQUARE, CLUSTER_GROWTH = 1 / 12, 1.8
SEPARATE_SEARCH_COST, QUERIES_PER_CLUSTER = 100_000_000, 6  # what each cluster must have of the whole search
SEPARATE_SEARCH_SHARE = 0.4  # of the pairs, up to which a search apart, in float32, beats the usual one

# Queries that stall the screen

STALL_SHARE = 1 / 3  # of the tile's time, from which ranking is taken to hold the search up
FREE_SHORTLISTS = 8  # full ones that are ranked before any query may stall
TIE_WIDTHS = 4  # a crowd this many widths of its bounds from the query is a mass of ties, and not its own cluster
TIED_SHARE = 0.1  # of the rows, from which computing every distance beats ranking these
SAMPLE_ROWS = 512  # that a query has met before its share of crowded rows is believed
TIED_COST_PER_DIM = 3  # of a pair in a pass over stalled queries
CLUSTER_COST = 40_000_000  # of a search of its own for a cluster of queries, while the other threads wait
THREADED_CLUSTER_COST = 12_000_000  # the least mean work with which clusters repay threads
CLUSTER_COST_PER_VALUE = 25  # of the training set, in which its rows must be found
GATHERING_COST_IN_ROWS = 40  # gathering and packing a row takes as long as this many queries do against it
SMALLEST_CLUSTER = 3  # queries
CLUSTER_RADIUS = 3  # in median distances from the cluster's queries to its leader
LEADER_BATCH = 36  # whose distances to the queries are taken at a time
CLUSTER_BATCH_VALUES = 1 << 22  # distances to leaders that are held at once
COPY_BLOCK_VALUES = 1 << 21  # of rows among which copies are counted, so that the hash table stays small
SURPLUS_SHARE = 0.01  # of the rows, from which leaving out their copies repays gathering the rest
