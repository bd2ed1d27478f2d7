"""What the Python drivers share. clients_test.go says what each verb does."""

import sys
from collections.abc import Iterator

PER_CODEC = 200

VERB, BROKER, TOPIC, *ARGS = sys.argv[1:]


def batches() -> Iterator[tuple[str, list[tuple[bytes, int]]]]:
    """Yields each codec with the values and times to write in it."""
    for i, codec in enumerate(ARGS[1:]):
        numbers = range(i * PER_CODEC, (i + 1) * PER_CODEC)
        yield codec, [(b"%0200d" % n, int(ARGS[0]) + 10 * n) for n in numbers]
