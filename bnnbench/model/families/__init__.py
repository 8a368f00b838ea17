"""A file for each kind of target."""

from bnnbench.model.families.classes import Classes, TwoClasses
from bnnbench.model.families.counts import NegativeBinomial, Poisson
from bnnbench.model.families.family import Family, NumberFamily
from bnnbench.model.families.flexible import Flexible
from bnnbench.model.families.grades import Grades
from bnnbench.model.families.normal import ConstantNoise, StudentNoise, VaryingNoise
from bnnbench.model.families.several import Several

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        Flexible,
        ConstantNoise,
        VaryingNoise,
        StudentNoise,
        Poisson,
        NegativeBinomial,
        Several,
        Grades,
        Classes,
        TwoClasses,
    )
}


def noises() -> dict[str, type[NumberFamily]]:
    return {name: family for name, family in FAMILIES.items() if issubclass(family, NumberFamily)}
