"""Whether one tenant's work stalls another's, whether a cost grows faster than its job, and how outages pass.

The set-up is that of `python -m benchmarks`, with default settings but for the rate limit. Rows about SQLite run one
`qadra serve`. Each row's method is in its docstring, under benchmarks/bounds/.
"""

import sys

from benchmarks.bounds import growth, neighbours, outages
from benchmarks.harness import table

ROWS = (
    *(neighbours.slow_map, neighbours.parallel_code, neighbours.parallel_http, neighbours.endless_queries),
    *(neighbours.costly_schema, neighbours.large_replies, neighbours.deleting_a_flow, neighbours.large_document),
    *(growth.wide_rows, growth.appending, growth.large_lists, growth.large_event, growth.children),
    *(growth.answering, growth.pruning, growth.cost, growth.large_flow),
    *(outages.postgres_down, outages.concurrency),
)

if __name__ == "__main__":
    sys.exit(table.main("python -m benchmarks.bounds", __doc__, ROWS))
