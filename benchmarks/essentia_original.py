"""Essentia's tempo and key, as a peer. It needs the environment of `musicnn_original.py`.

For each file named on standard input it prints a JSON line: the estimates, the CPU seconds from
file to both, and the part of those spent decoding.
"""

import json
import sys
import time

from essentia import log
from essentia.standard import KeyExtractor, MonoLoader, PercivalBpmEstimator


def main() -> None:
    log.infoActive = log.warningActive = False
    estimate_bpm, estimate_key = PercivalBpmEstimator(), KeyExtractor()
    for line in sys.stdin:
        start_time = time.process_time()
        samples = MonoLoader(filename=line.rstrip("\n"))()
        decoding_seconds = time.process_time() - start_time
        bpm, (tonic, mode, _) = estimate_bpm(samples), estimate_key(samples)
        record = {"bpm": bpm, "key": f"{tonic} {mode}", "decoding_seconds": decoding_seconds}
        print(json.dumps(record | {"cpu_seconds": time.process_time() - start_time}), flush=True)
        estimate_bpm.reset()
        estimate_key.reset()


if __name__ == "__main__":
    main()
