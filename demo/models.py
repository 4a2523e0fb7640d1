"""The noise models that the lab offers: the sixteen of Xie et al. (2023), and two more."""

from typing import Any, NamedTuple

from scoreprior.cli.options import parse_noise


class Family(NamedTuple):
    name: str
    noise: str  # TeX, for the y of this family alone
    inverse: str
    label: str
    limits: tuple[float, float, float, float]  # the least, the most, the usual, the step


GAUSSIAN = Family("Gaussian", r"x + \sigma n", r"y + \sigma^2 s", "Std σ", (5, 60, 25, 1))  # noqa: RUF001
GAMMA = Family(
    "Gamma", r"x\,g", r"\frac{\alpha y}{\alpha - 1 - y s}", "Shape alpha", (4, 100, 26, 1)
)
POISSON = Family(
    "Poisson",
    r"\mathrm{Poisson}(\lambda x) / \lambda",
    r"\left(y + \frac{1}{2\lambda}\right) e^{s / \lambda}",
    "Photons a level λ",
    (0.05, 1, 0.2, 0.05),
)
RAYLEIGH = Family(
    "Rayleigh",
    r"x\,(1 + r)",
    r"\frac{y}{1 + r}, \quad r^2 + \sigma^2 s \hat x\, r = \sigma^2",
    "Scale σ",  # noqa: RUF001
    (0.1, 0.6, 0.3, 0.05),
)
RICIAN = Family(
    "Rician",
    r"|x + \sigma (n + i m)|",
    r"\frac{I_0(\hat x y / \sigma^2)}{I_1(\hat x y / \sigma^2)}"
    r"\left(y + \sigma^2 s - \frac{\sigma^2}{y}\right)",
    "Std σ of each part",  # noqa: RUF001
    (5, 60, 25, 1),
)
NAKAGAMI = Family(
    "Nakagami", r"x \sqrt{g}", r"y \sqrt{\frac{2L}{2L - 1 - y s}}", "Looks L", (2, 30, 6, 1)
)
FAMILIES = [GAUSSIAN, GAMMA, POISSON, RAYLEIGH, RICIAN, NAKAGAMI]


class Choice(NamedTuple):
    family: Family
    ramp: bool = False
    filtered: bool = False
    mixed: bool = False

    @property
    def title(self) -> str:
        notes = ", signal-dependent" * self.ramp + ", filtered" * self.filtered
        return self.family.name + notes + ", plus Gaussian" * self.mixed

    def model(self, level: float, slope: float, added: float) -> Any:
        first = f"{self.family.name}:{level}" + f",{slope}" * self.ramp
        return parse_noise(first + "+filter" * self.filtered + f"+gaussian:{added}" * self.mixed)

    def code(self, level: float, slope: float, added: float) -> str:
        text = f"sp.{self.family.name}({level}" + f", slope={slope}" * self.ramp
        if self.family is GAUSSIAN:
            return text + ", kernel=A" * self.filtered + ")"
        text = f"sp.Filtered({text}), A)" if self.filtered else f"{text})"
        return f"sp.PlusGaussian({text}, {added})" if self.mixed else text

    @property
    def formula(self) -> str:
        """The noise, and the steps that invert its score s."""
        noise, steps = self.family.noise, []
        if self.family is GAUSSIAN:
            a, at = ("A", r"A^\top ") if self.filtered else ("", "")
            std, guess = (
                (r"(\sigma + kx)", r"(\sigma + k \hat x)") if self.ramp else (r"\sigma",) * 2
            )
            return rf"$$y = x + {a}{std} n$$ $$\hat x = y + {a}{guess}^2 {at}s$$"
        if self.filtered:
            noise, steps = rf"A\,[{noise}]", [r"y \gets A^{-1} y, \quad s \gets A^\top s"]
        if self.mixed:
            noise, steps = rf"{noise} + \tau n", [r"y \gets y + \tau^2 s", *steps]
        lines = [f"y = {noise}", *steps, rf"\hat x = {self.family.inverse}"]
        return " ".join(f"$${line}$$" for line in lines)


_ORDER = [
    *(Choice(GAUSSIAN, ramp, filtered) for ramp in (False, True) for filtered in (False, True)),
    *(
        Choice(family, False, filtered, mixed)
        for mixed in (False, True)
        for family in (GAMMA, POISSON, RAYLEIGH)
        for filtered in (False, True)
    ),
    Choice(RICIAN),
    Choice(NAKAGAMI),
]
CHOICES = {f"{number}. {choice.title}": choice for number, choice in enumerate(_ORDER, 1)}
# The 1-D tab's families, each with its parameter for noise of a given std at a grey level of 128.
TOYS = {
    "Gaussian": (Choice(GAUSSIAN), lambda std: std),
    "Gamma": (Choice(GAMMA), lambda std: round((128 / std) ** 2, 1)),
    "Poisson": (Choice(POISSON), lambda std: round(128 / std**2, 3)),
    "Rayleigh": (Choice(RAYLEIGH), lambda std: round(std / 128 / 0.655, 3)),
}
