"""grey_png.py FILE LEVEL: writes a small image of noise round that level."""

import random
import struct
import sys
import zlib
from pathlib import Path

SIDE = 32


def chunk(body):
    return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))


file, level = sys.argv[1], int(sys.argv[2])
random.seed(level)
rows = [bytes([0, *(level + random.randint(-20, 20) for _ in range(SIDE))]) for _ in range(SIDE)]
header = b"IHDR" + struct.pack(">IIBBBBB", SIDE, SIDE, 8, 0, 0, 0, 0)
chunks = map(chunk, [header, b"IDAT" + zlib.compress(b"".join(rows)), b"IEND"])
Path(file).write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
