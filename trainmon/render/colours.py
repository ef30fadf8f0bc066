"""The colours of the screen and of HTML, on a dark and on a light page. Labels go with them."""

from trainmon.schema.look import ThemeName

# Each is legible as text on its page, and as the ground for text in the page's colour.
_PAIRS = {
    "page": ("#14171c", "#ffffff"),
    "raised": ("#1e232b", "#f1f3f7"),
    "line": ("#46505e", "#b9c1cc"),
    "label": ("#98a0ac", "#5d6774"),
    "ink": ("#d0d6de", "#2a313b"),
    "figure": ("#f0f3f7", "#0d1117"),
    "code": ("#e8d9a8", "#6b4e00"),
    "advice": ("#9fdcc8", "#0a6b52"),
    "caution": ("#d8c860", "#856a00"),
    "finding": ("#f0a050", "#b85500"),
    "healthy": ("#88c880", "#2b7a2b"),
    "own": ("#f0a050", "#b85500"),
    "own-too": ("#f0c070", "#96660a"),
    "library": ("#8494ac", "#5f708a"),
    "library-too": ("#a0aec4", "#48586f"),
    "data": ("#f0a050", "#b85500"),
    "transfer": ("#d8c860", "#856a00"),
    "forward": ("#60a8f0", "#1668c0"),
    "backward": ("#a090f0", "#6448d0"),
    "optimizer": ("#58c8b0", "#0a7a68"),
    "sync": ("#e880b8", "#b82878"),
    "communication": ("#70d0e8", "#0a7490"),
    "logging": ("#b8d070", "#5c7a08"),
    "checkpoint": ("#e87870", "#c03028"),
    "validation": ("#88c880", "#2b7a2b"),
    "compile": ("#c8a078", "#8a5a28"),
    "rollout": ("#e0a0e8", "#9430a8"),
    "generation": ("#f0b8a0", "#a84828"),
    "other": ("#98a0ac", "#667080"),
    "steps": ("#58c8b0", "#0a7a68"),
    "loss": ("#e0a0e8", "#9430a8"),
    "rate": ("#c8a078", "#8a5a28"),
    "gpu": ("#88c880", "#2b7a2b"),
    "cpu": ("#60a8f0", "#1668c0"),
    "disk": ("#a090f0", "#6448d0"),
    "write": ("#e880b8", "#b82878"),
    "network": ("#70d0e8", "#0a7490"),
}


def palette(theme: ThemeName) -> dict[str, str]:
    """By role, phase or chart."""
    return {name: pair[theme == "light"] for name, pair in _PAIRS.items()}
