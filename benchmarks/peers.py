"""Install and run the original musicnn and Essentia, which need a Python 3.11 environment."""

import json
import subprocess
from pathlib import Path

from benchmarks.harness import ROOT

VENV = ROOT / ".tools" / "musicnn"


def install_packages(marker_name, *pip_calls):
    """Run pip with each list of arguments, unless that has succeeded before."""
    if not (VENV / marker_name).exists():
        subprocess.run(["python3.11", "-m", "venv", VENV], check=True)
        for arguments in pip_calls:
            subprocess.run([VENV / "bin/pip", "install", "--quiet", *arguments], check=True)
        (VENV / marker_name).touch()


def run_musicnn(files, network="MSD"):
    requirements = ["tensorflow-cpu==2.15.*", "numpy<2", "librosa"]
    install_packages("complete", requirements, ["--no-deps", "musicnn==0.1.0"])
    return run_script("musicnn_original.py", files, network)


def run_essentia(files):
    install_packages("has-essentia", ["essentia", "numpy<2"])
    return run_script("essentia_original.py", files)


def run_script(name, files, *arguments):
    """Return the script's record for each file."""
    command = [VENV / "bin/python", Path(__file__).with_name(name), *arguments]
    names = "".join(f"{file}\n" for file in files)
    result = subprocess.run(command, input=names, capture_output=True, text=True, check=True)
    return list(map(json.loads, result.stdout.splitlines()))
