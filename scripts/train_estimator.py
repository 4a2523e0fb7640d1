"""Make the bundled noise estimator: python scripts/train_estimator.py PHOTOS OUT"""

import sys
from pathlib import Path

from scoreprior.training.estimator_task import EstimatorTask
from scoreprior.training.folder import clean_photos, train
from scoreprior.training.recipe import Recipe

RECIPE = Recipe(steps=24_000, batch=16, rate=0.01)

if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    train(EstimatorTask(clean_photos(source), RECIPE), out, None)
