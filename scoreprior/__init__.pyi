"""The public names. Type checkers read this file, and so does `__init__.py`."""

from .course.toy import Toy as Toy
from .denoising import denoise as denoise
from .denoising import estimate_noise as estimate_noise
from .denoising.result import Result as Result
from .denoising.states import PaperScoreDVI as PaperScoreDVI
from .denoising.states import ScoreDVI as ScoreDVI
from .denoising.states import State as State
from .io.files import denoise_file as denoise_file
from .noise import ExponentialFamily as ExponentialFamily
from .noise import Filtered as Filtered
from .noise import Gamma as Gamma
from .noise import Gaussian as Gaussian
from .noise import Nakagami as Nakagami
from .noise import NoiseModel as NoiseModel
from .noise import PlusGaussian as PlusGaussian
from .noise import Poisson as Poisson
from .noise import Rayleigh as Rayleigh
from .noise import Rician as Rician
from .priors.base import Prior as Prior
from .priors.bundled.score import Score as Score
from .priors.bundled.trained import TrainedPrior as TrainedPrior
from .priors.loading import load_prior as load_prior
from .scores.fitting import fit_score as fit_score
