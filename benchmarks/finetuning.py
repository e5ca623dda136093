"""What `--finetune` adds to a frozen backbone, on one validation fold of CUB.

python -m benchmarks.finetuning [--backbone resnet18]
"""

import argparse

from benchmarks.bench import Bench
from benchmarks.common import record


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="resnet18")
    backbone = parser.parse_args().backbone
    for finetune in (False, True):
        bench = Bench(settings={"validation.folds": 1}, dataset="cub", backbone=backbone, finetune=finetune)
        protocol = bench.protocol({})
        validation = protocol.choose(protocol.fit_validation_folds()).validation
        row = {"backbone": backbone, "finetune": finetune, **{key: validation[key] for key in ("zsl", "h")}}
        record("finetuning", [row], key=("backbone", "finetune"))


if __name__ == "__main__":
    main()
