"""Copies of sys/ and proc/: those of real machines, and small constructed ones."""

import subprocess

XEON = "memorysidecaches"
EPYC = "x86_64-epyc_7451"
HYBRID = "20em64t-hybrid-1p6c2t+2ca4co1t"
KUNPENG = "128arm-2pa2n8cluster4co"
VISIONFIVE = "rv64-visionfive2"
PIONEER = "rv64-milkvpioneer"
PHONE = "arm-A510-A710-A715-X3"
OFFLINE = "offline-cpu0-node0"
SAMPLES = (XEON, EPYC, HYBRID, KUNPENG, VISIONFIVE, PIONEER, PHONE, OFFLINE)


def sample_root(samples, name, directory):
    """Unpack a real machine's archive under `directory`, unless it is there."""
    if not (directory / name).exists():
        (archive,) = (samples / "topology").glob(f"{name}.tar.*")
        subprocess.run(
            ["tar", "-xf", archive, "-C", directory, "--exclude=memory[0-9]*"], check=True
        )
    return directory / name


def write_tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root
