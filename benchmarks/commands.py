"""Every command and its Python call, on a small input and on a large one, with all cores."""

from timing import EXAMPLES, command, heading, once, scratch_folder, show

import cffmpi

PLANNED = EXAMPLES / "planned-positrons.csv"


def work(card):
    """By name: the command's words, and the same from Python."""
    file, replace = f"{card}.h5", "--overwrite"
    return {
        "train": ((card, replace), lambda: cffmpi.train(card, file, overwrite=True)),
        "info": ((file,), lambda: cffmpi.load(file).info()),
        "cffs": (
            (file, "--xB", "0.05:0.4:40", "--t=-0.6:0:25", "--Q2", 2),
            lambda: cffmpi.load(file).cffs([0.05 + i / 3000 for i in range(1000)], -0.2, 2),
        ),
        "predict": ((file, card), lambda: cffmpi.load(file).predict(card)),
        "report": ((file, replace), lambda: cffmpi.report.ensemble_page(cffmpi.load(file)).html()),
        "merge": ((file, "-o", "merged.h5", replace), lambda: cffmpi.merge([file], "merged.h5", overwrite=True)),
        "data": ((card,), lambda: cffmpi.read_table(card)),
        "fit-model": ((card, "--free", "r_val,C"), lambda: cffmpi.fit_model(card, free=["r_val", "C"]).info()),
        "local": ((card, "--replicas", 100), lambda: cffmpi.local(card, settings={"training.replicas": 100}).columns()),
        "closure": ((card, "--truth", "km09b", "--experiments", 10), lambda: cffmpi.closure(card, "km09b", 10)),
        "scan": ((card, "--vary", "training.anchor=3"), lambda: cffmpi.scan(card, {"training.anchor": [3]})),
        "impact": (
            (card, PLANNED, "--replicas", 200),
            lambda: cffmpi.impact(card, PLANNED, settings={"training.replicas": 200}),
        ),
        "compare": ((file, "km09b"), lambda: cffmpi.compare([file, "km09b"])),
        "submit": ((card, "-o", "new.h5", "--dry-run"), None),
    }


if __name__ == "__main__":
    scratch_folder()
    command("cffmpi", "train", "paper2011")()  # compiles, if need be
    heading("Seconds, as a command and from Python", "Command", "`hermes`", "in Python", "`world-phi`", "in Python")
    small, large = work("hermes"), work("world-phi")
    for name in small:
        cells = []
        for words, call in (small[name], large[name]):
            cells += [f"{once(command('cffmpi', name, *words)):.2f}", f"{once(call):.2f}" if call else ""]
        show(f"`{name}`", *cells)
    show("`reproduce`", f"{once(command('cffmpi', 'reproduce')):.1f}", "", "", "")
    show("`--help`", f"{once(command('cffmpi', '--help')):.2f}", "", "", "")
