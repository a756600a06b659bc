"""Recipes, sampling and the file format."""

from .augmentation import augment
from .generation import generate
from .measured import import_passes
from .reader import open_dataset, recipe_of
from .rebuilding import rebuild
from .recipe import Recipe
from .recipe_file import load_recipe, preset_names, preset_text
from .subgroups import Augmentation
from .summary import summarise

__all__ = [
    "Augmentation",
    "Recipe",
    "augment",
    "generate",
    "import_passes",
    "load_recipe",
    "open_dataset",
    "preset_names",
    "preset_text",
    "rebuild",
    "recipe_of",
    "summarise",
]
