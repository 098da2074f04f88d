import sys

from benchmarks import history, latency, load, size

PARTS = {"latency": latency, "load": load, "size": size, "history": history}

print("| Work | Measured | Baseline | Target | Met |\n| --- | --- | --- | --- | --- |")
for name in sys.argv[1:] or PARTS:
    for *cells, met in PARTS[name].run():
        print("| " + " | ".join([*cells, "yes" if met else "**no**"]) + " |", flush=True)
