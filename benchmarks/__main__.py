import sys
from pathlib import Path

from benchmarks import history, inputs, latency, load, overview, rehearsal, scan, scan_check, size

PARTS = {"latency": latency, "load": load, "scan": scan, "scan_check": scan_check, "size": size, "history": history}
PARTS |= {"overview": overview, "inputs": inputs}
ONLY_WHEN_NAMED = {"rehearsal": rehearsal}


def ticks() -> tuple[int, int]:
    """CPU time that this machine has used, and that it wanted while its host ran something else."""
    user, nice, system, _, _, irq, softirq, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system + irq + softirq, stolen


shares = []
print("| Work | Measured | Baseline | Target | Met |\n| --- | --- | --- | --- | --- |")
for name in sys.argv[1:] or PARTS:
    before = ticks()
    for *cells, met in (PARTS | ONLY_WHEN_NAMED)[name].run():
        print("| " + " | ".join([*cells, "yes" if met else "**no**"]) + " |", flush=True)
    used, stolen = (now - then for now, then in zip(ticks(), before, strict=True))
    shares.append(f"{stolen / (used + stolen):.0%} in `{name}`")
print(f"\nCPU time that the host withheld (steal): {', '.join(shares)}.")
