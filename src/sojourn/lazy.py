"""A lock for the imports that are put off until they are needed, to save time at start-up.

Two threads that import different parts of one new package can each be handed the other's half-run
module, and fail. Python does that in place of a deadlock.
"""

from threading import RLock

IMPORTING = RLock()
