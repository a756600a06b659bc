"""Pictures and pages of results."""

from .classifiers import write_report
from .overview import draw_overview
from .pictures import save_picture
from .scene_view import scene_meshes, view
from .verification import draw_verification

__all__ = [
    "draw_overview",
    "draw_verification",
    "save_picture",
    "scene_meshes",
    "view",
    "write_report",
]
