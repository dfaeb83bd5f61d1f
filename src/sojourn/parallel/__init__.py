"""Running independent tasks on several cores or a cluster. Results never depend on how many."""

from sojourn.parallel.mapping import Client, parallel_map, shared_processes, warm_up, workers
from sojourn.parallel.task import checkpoint

__all__ = ["Client", "checkpoint", "parallel_map", "shared_processes", "warm_up", "workers"]
