"""Every tuned number of the tree. Each decides how long a search takes, and none what it may return."""

LEAF = 32  # rows; a multiple of 16
FAN = 16  # a node's children

# Building
SAMPLED_RUNS = 4  # of 16 rows each, from which a part's widest dimension is judged
# The values in a task: enough to repay waking a thread, and few enough that Ctrl-C is soon noticed.
FEWEST_TASK_VALUES, MOST_TASK_VALUES = 1 << 15, 1 << 22
FEWEST_REPEATS = 3  # among 16 rows of a leaf, from which its rows' copies are counted

# Searching. A step is a visit to a node or a leaf, or the ranking of RANKED_PER_STEP rows.
RANKED_PER_STEP = 4
TASK_STEPS = 1 << 23  # over d + 8: some tens of milliseconds, so that Ctrl-C is soon noticed
TOUCHED_BYTES = 32 << 20  # of a large result, that a task has the system map
QUERIES_PER_THREAD, QUERIES_PER_TASK, TASKS_PER_THREAD = 128, 256, 8
# Ordering the queries pays if the rows do not fit the cache, and there are enough queries to share leaves.
CACHED_BYTES, MOST_ROWS_PER_QUERY = 1 << 18, 256
TRIAL_QUERIES, TRIAL_SHARE = 16, 8  # a trial takes one query in so many, up to this number
