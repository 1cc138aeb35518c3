"""A server, a monitor and ticks in a closed loop, with the truth beside them: python -m examples.closed_loop"""

import argparse
from datetime import datetime
from pathlib import Path

from examples.closed_loop.plot import plot
from examples.closed_loop.weeks import Week, simulate


def describe(week: Week) -> str:
    interval = "{value:.2f} ({lower:.2f} to {upper:.2f})".format_map
    estimate = interval(week.estimate)
    outcome = f"published as version {week.published}" if week.published else "refused"
    line = (
        f"  week {week.number}: served {week.served_value:.2f} (expert {week.best_value:.2f}), "
        f"candidate {week.candidate_value:.2f}, estimated {estimate}, {outcome}"
    )
    if week.alarm:
        return f"{line}\n    The live version was withdrawn after day {week.withdrawn_after}. {week.alarm}"
    return line + (f", lift over the holdback {interval(week.lift_over_holdback)}" if week.lift_over_holdback else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1, help="how many shops to simulate")
    parser.add_argument("--out", type=Path, default=Path(f"runs/closed_loop_{datetime.now():%Y-%m-%d_%H%M%S}"))
    options = parser.parse_args()
    if options.out.exists():
        parser.error(f"{options.out} exists. Give --out a new folder.")
    for seed in range(options.seeds):
        folder = options.out / f"seed-{seed}"
        weeks = simulate(folder, seed)
        (folder / "closed_loop.svg").write_text(plot(weeks))
        print(f"Seed {seed}, plotted in {folder / 'closed_loop.svg'}", *map(describe, weeks), sep="\n", flush=True)


if __name__ == "__main__":
    main()
