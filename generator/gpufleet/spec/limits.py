"""Bounds on input. Each is checked before anything is expanded."""

SPEC_BYTES = 1 << 20
INPUT_BYTES = 64 << 20
NESTING = 64
KEY_LENGTH = 512
SPEC_NODES = 100_000
# Long text counts as one more value for each of these, so that every limit on values bounds bytes.
CHARACTERS_PER_VALUE = 32
# No object may hold this much.
TEXT_LENGTH = 2 << 20
EXTENDS_DEPTH = 16
EXTENDS_FILES = 256
# Values that all of a spec's manifests and patches may add to its objects.
ADDED_VALUES = 2_000_000
# Entries of a list or map that is copied into every pod.
PER_POD = 64
NAMES = 20_000
REPLICAS = 100_000
GPUS_PER_NODE = 64
RAILS = 32
VFS = 128
TIME_SLICES = 1_000


def is_too_deep(value: object) -> bool:
    """Without recursion, which such a value would exhaust."""
    level, depth = [value], 0
    while level and depth < NESTING:
        holders = (each for each in level if isinstance(each, (dict, list)))
        level = [x for each in holders for x in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return bool(level)
