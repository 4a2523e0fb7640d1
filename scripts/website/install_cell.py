# Run this first. It installs what is missing, and changes no package that you already have.
WHEEL = "scoreprior-0-py3-none-any.whl"  # the package
SITE = ""  # the address of its folder, unless it lies beside this notebook
NEEDS = ["matplotlib"]  # besides the package


def install() -> None:
    import importlib.metadata
    import subprocess
    import sys
    import tempfile
    from pathlib import Path

    found = reversed(list(importlib.metadata.distributions()))  # the first on the path wins
    have = {each.name.lower(): each.version for each in found if each.name}
    missing = [name for name in NEEDS if name not in have]
    if have.get("scoreprior") != WHEEL.split("-")[1]:
        if not (SITE or Path(WHEEL).exists()):
            raise SystemExit(
                f"Download {WHEEL} from this notebook's page and put it in {Path.cwd()} "
                "(in Colab, upload it in the Files pane). Then run this cell again."
            )
        missing.append(WHEEL if Path(WHEEL).exists() else SITE + WHEEL)
    if not missing:
        return
    print("Installing", *missing)
    with tempfile.TemporaryDirectory() as folder:
        # A package that is replaced under a running kernel breaks the next import.
        held = Path(folder, "held.txt")
        held.write_text("\n".join(f"{name}==={version}" for name, version in have.items()))
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--constraint", held, *missing]
        done = subprocess.run(pip, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr[-2000:])
        raise SystemExit(
            f"That failed. Download {WHEEL} from this notebook's page, put it in {Path.cwd()}, "
            f"and run `%pip install {' '.join([WHEEL, *NEEDS])}` in a new cell, which may update "
            "your packages. Then restart the kernel, and run the notebook again."
        )
    importlib.invalidate_caches()


install()
